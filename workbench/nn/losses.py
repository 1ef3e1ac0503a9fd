"""Losses."""

from collections.abc import Callable

import numpy as np

from workbench.backend import Array
from workbench.core import Indices, Tensor, as_tensors, composite, dtypes, primitive, static_shape
from workbench.core.precision import adds_up, widened
from workbench.core.shapes import UNRANKED, Shape, best_known, check_rank, shapes_differ
from workbench.kernels import exponentials
from workbench.ops import cast, expand_dims, reduce_max, reduce_mean, reduce_sum, relu, softmax, sqrt, square, where
from workbench.ops.checks import check_range


def _loss_shape(labels: Shape, logits: Shape) -> Shape:
    check_rank(logits, "logits", 1, layout="[..., classes]")
    if shapes_differ(labels, logits[:-1]):
        raise ValueError(
            f"labels must have shape {logits[:-1]}, a class number for each row of logits {logits}, not {labels}. "
            "If they are one-hot, use wb.argmax(labels, -1)"
        )
    return logits[:-1] if labels is UNRANKED else tuple(map(best_known, labels, logits))


def _in_floats(routine: Callable[[Array, Array], Array], labels: Array, logits: Array) -> Array:
    return routine(logits.astype(dtypes.real_floating(logits.dtype), copy=False), labels.astype("int64", copy=False))


@adds_up
@primitive(shape=_loss_shape, dtype=dtypes.floating)
def softmax_cross_entropy(labels: Indices, logits: Array) -> Array:
    """-log(softmax(logits)[label]) for each row: how surprised the model is by the right class.

    logits are [..., classes], and labels are class numbers, [...]. No logit overflows, and -inf rules a class out.

    >>> wb.nn.softmax_cross_entropy([0, 1], [[1000.0, 0.0], [1000.0, 0.0]])
    Tensor([   0., 1000.], dtype=float64)
    """
    check_range(labels, logits.shape[-1], "labels", "the last axis of logits", least=0)
    return _in_floats(exponentials.cross_entropy, labels, logits)


@softmax_cross_entropy.gradient("logits")
def _(g: Tensor, out: Tensor, labels: Tensor, logits: Tensor) -> Tensor:
    return expand_dims(g, -1) * _softmax_minus_one_hot(labels, logits)


@adds_up
@primitive(shape=lambda labels, logits: logits, dtype=dtypes.floating)
def _softmax_minus_one_hot(labels: Indices, logits: Array) -> Array:
    return _in_floats(exponentials.softmax_minus_one_hot, labels, logits)


@_softmax_minus_one_hot.gradient("logits")
def _(g: Tensor, out: Tensor, labels: Tensor, logits: Tensor) -> Tensor:
    p = softmax(where(reduce_max(logits, -1, keepdims=True) == -np.inf, 0, logits))
    return p * (g - reduce_sum(g * p, -1, keepdims=True))


@composite
def contrastive_loss(labels: Tensor, anchors: Tensor, positives: Tensor, margin: float = 1.0) -> Tensor:
    """The mean over pairs of d² where the label is 1 (alike), and of max(margin - d, 0)² where it is 0.

    d is the distance between a row of anchors and the same row of positives, both [pairs, features]; labels are
    [pairs]. A pair at distance 0 has no direction to move in, and gets gradient 0.

    >>> float(wb.nn.contrastive_loss([1, 0], [[0.0], [0.0]], [[2.0], [0.5]]))
    2.125
    """
    pairs = static_shape(anchors)
    if pairs is not UNRANKED:
        check_rank(pairs, "anchors", 2, 2, "[pairs, features]")
        if shapes_differ(static_shape(positives), pairs) or shapes_differ(static_shape(labels), pairs[:1]):
            raise ValueError(
                f"with anchors of shape {pairs}, positives must have that shape and labels {pairs[:1]}, but they have "
                f"{positives.shape} and {labels.shape}"
            )
    dtype = dtypes.floating(anchors.dtype, positives.dtype)
    squared = reduce_sum(square(cast(anchors, widened(dtype)) - positives), 1)
    together = squared == 0
    distance = where(together, 0, sqrt(where(together, 1, squared)))  # the slope of sqrt is infinite at 0
    alike, (reach,) = cast(labels, squared.dtype), as_tensors(margin, name="margin", beside=[squared])
    return cast(reduce_mean(alike * squared + (1 - alike) * square(relu(cast(reach, squared.dtype) - distance))), dtype)
