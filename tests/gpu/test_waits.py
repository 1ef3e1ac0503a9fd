"""No op waits for the device, unless the shape of its result or an error that it promises depends on the data."""

import numpy as np
import pytest

import workbench as wb
from tests.registry.test_examples import EXAMPLES, is_float, results

SHAPE_DEPENDS = {
    "a mask as an index", "boolean_mask", "sequence_mask", "sparsify", "segment_sum", "segment_mean", "segment_max",
    "segment_min", "v_measure", "beam_search", "sample",
    "clip_by_global_norm",  # of a sparse gradient, which loses its repeated rows
}  # fmt: skip
ERROR_DEPENDS = {
    "solve", "solve for a vector", "low-rank solve", "diagonal solve", "low-rank determinant", "full determinant",
    "interpolate_spline of order 2", "interpolate_spline of order 3", "gather_nd", "fake_quant", "maximum_mean",
    "minimum_mean", "mean_confidence_interval", "auc_using_histogram",
    "odeint", "kmeans centres", "kmeans cosine",  # these also loop until they converge
}  # fmt: skip
MAY_WAIT = SHAPE_DEPENDS | ERROR_DEPENDS | {"tensor"}  # whose example goes to the CPU and back


@pytest.mark.parametrize("label", sorted(EXAMPLES.keys() - MAY_WAIT))
def test_an_op_and_its_gradient_never_wait(cost, label):
    inputs = [wb.tensor(x) for x in EXAMPLES[label].inputs]
    floats = {k: x for k, x in enumerate(inputs) if is_float(x)}

    def forward(chosen):
        return [y for y in results(EXAMPLES[label], [chosen.get(k, x) for k, x in enumerate(inputs)]) if is_float(y)]

    assert cost(lambda: wb.vjp(forward, floats)[1](None))["waits"] == 0


FROM_THE_HOST = [
    lambda ids: ids,
    lambda ids: ids[:, 1:].T.reshape(-1),
    lambda ids: wb.gather(ids, [1, 0]),
    lambda ids: wb.concat([ids, ids[::-1]]),
    lambda ids: wb.cast(ids, "int64"),
]


@pytest.mark.parametrize("rearranged", FROM_THE_HOST)
def test_indices_from_the_host_are_checked_with_no_wait(cost, rearranged):
    x, ids = wb.ones([5]), wb.tensor(np.array([[0, 1, 4], [2, 3, 3]], "int32"))
    assert cost(lambda: wb.gather(x, rearranged(ids)))["waits"] == 0
    with pytest.raises(IndexError, match="is 4, but axis 0 of x has size 4"):
        wb.gather(x[:4], rearranged(ids))


def test_bounds_that_are_too_wide_or_unknown_are_not_trusted(cupy):
    x, ids = wb.tensor([10, 20, 30]), wb.tensor([0, 2, 200, -1])
    assert wb.gather(x, ids[:2]).tolist() == [10, 30]
    for wrong in wb.argmax(x) + 1, wb.cast(wb.tensor([200]), "int8"), wb.concat([[0], ids[:2] + 1]), ids[3:]:
        with pytest.raises(IndexError):
            wb.gather(x, wrong)
    with pytest.raises(IndexError):
        wb.gather(wb.ones([300]), wb.cast(wb.tensor([200]), "int8"))


@pytest.mark.parametrize("kind", ["a CuPy array", "a variable"])
def test_indices_that_can_change_are_checked_as_they_are_now(cupy, kind):
    x, ids = wb.ones([3]), (wb.Variable if kind == "a variable" else cupy.asarray)([0, 1])
    wb.gather(x, ids)
    ids += 2
    with pytest.raises(IndexError):
        wb.gather(x, ids)


def test_a_graph_that_runs_only_a_gradient_still_checks_the_ids(cupy):
    with wb.Graph() as graph:
        x, ids = wb.placeholder("x", [3], "float64"), wb.placeholder("ids", [3], "int64")
        (slope,) = wb.gradients(wb.unsorted_segment_sum(x, ids, 2), [x], [10.0, 20.0])
    with pytest.raises(IndexError):
        graph.run(slope, {"x": np.ones(3), "ids": [0, 1, 4]})
