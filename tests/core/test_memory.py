"""A history holds only what its rules read, and the backward pass frees that as it goes. No gradient changes."""

import tracemalloc

import numpy as np
import pytest

import workbench as wb
from tests.checks import assert_close
from tests.registry.example import normal
from tests.registry.test_examples import EXAMPLES, is_float, slopes
from workbench.core import forgetting, primitive
from workbench.core.backward import ancestors

CELLS = 1 << 17


@pytest.fixture
def peak(monkeypatch):
    """The most memory that a call takes on the CPU, in arrays of CELLS doubles."""
    monkeypatch.setenv("WORKBENCH_DEVICE", "cpu")

    def measure(work):
        work()
        tracemalloc.start()
        try:
            work()
            return tracemalloc.get_traced_memory()[1] / (8 * CELLS)
        finally:
            tracemalloc.stop()

    return measure


@pytest.fixture
def always_forgetting(monkeypatch):
    monkeypatch.setattr(forgetting, "LARGE", 0)
    monkeypatch.setitem(primitive.__globals__, "LARGE", 0)


def chain(weights):
    x = weights[0]
    for w in weights[1:]:
        x = x * w
    return wb.reduce_sum(x)


def test_the_gradients_take_the_place_of_the_history(peak):
    weights = [wb.tensor(np.ones(CELLS)) for _ in range(20)]
    assert peak(lambda: wb.grad(chain)(weights)) < 23  # 19 results, and 20 gradients


def test_an_optimizer_frees_the_history_of_a_function(peak, monkeypatch):
    variables, optimizer = [wb.Variable(np.ones(CELLS)) for _ in range(20)], wb.optim.SGD(0.1)
    monkeypatch.setattr(optimizer, "apply_gradients", lambda pairs: None)
    assert peak(lambda: optimizer.minimize(lambda: chain(variables))) < 23


def test_a_layer_holds_one_array_and_not_three(peak):
    x, w, b = wb.tensor(np.ones((CELLS // 64, 64))), wb.Variable(np.eye(64)), wb.Variable(np.ones(64))

    def network(h=x):
        for _ in range(10):
            h = wb.relu(wb.bias_add(h @ w, b))

    assert peak(network) < 14


def test_a_loop_over_rows_makes_one_gradient_and_not_one_a_row(peak):
    x, made = wb.tensor(np.ones((64, CELLS // 64))), []
    with wb.core.observe_calls(made.append):
        slope = wb.grad(lambda x: sum(wb.reduce_sum(row) * k for k, row in enumerate(x)))(x)
    assert made.count("_add_slices") == 1
    assert slope[:, 0].tolist() == list(range(64))


def test_overlapping_slices_do_not_pile_up(peak):
    x = wb.tensor(np.ones(CELLS))
    y, pull_back = wb.vjp(lambda x: sum(wb.reduce_sum(x[k:] * 2.0) for k in range(20)), x)
    assert peak(lambda: pull_back(y)) < 6
    assert pull_back(None)[0][:21].tolist() == [*range(2, 42, 2), 40]


def test_what_the_user_holds_keeps_its_value_and_its_gradient(always_forgetting):
    w, b = wb.Variable(normal(3, 3)), wb.Variable(normal(3))
    product = normal(4, 3) @ w
    y = wb.reduce_sum(wb.relu(wb.bias_add(product, b)) * 2.0)
    assert_close(product, normal(4, 3) @ normal(3, 3))
    for _ in range(2):
        assert_close(wb.gradients(y, [product])[0], 2.0 * (product.numpy() + b.numpy() > 0))


def test_a_rule_of_the_users_may_read_anything(always_forgetting, monkeypatch):
    def f(x):
        return wb.reduce_sum(wb.relu(x * 2.0) * 1.0)

    with wb.gradient_override({"relu": lambda g, out, x: g * x}):
        assert wb.grad(f)(np.array([-1.0, 3.0])).tolist() == [-4, 12]
    monkeypatch.setitem(wb.relu.rules, "x", lambda g, out, x: g * x)
    assert wb.grad(f)(np.array([-1.0, 3.0])).tolist() == [-4, 12]


MARKED = [label for label, e in EXAMPLES.items() if e.order and any(map(is_float, e.inputs)) and label != "odeint"]


@pytest.mark.parametrize("label", MARKED)
def test_no_rule_reads_what_it_says_it_does_not(label, request):
    example = EXAMPLES[label]

    def between_sums(*inputs):  # whose rules read nothing, so that whatever can be forgotten is
        ys = example.function(*[x + 0.0 if is_float(x) else x for x in inputs])
        return wb.core.trees.map_leaves(lambda y: y + 0.0 + 0.0 if is_float(wb.tensor(y)) else y, ys)

    wrapped = type(example)(between_sums, *example.inputs)
    expected = slopes(wrapped, example.inputs)
    request.getfixturevalue("always_forgetting")
    for found, kept in zip(slopes(wrapped, example.inputs), expected, strict=True):
        assert_close(found, kept)


def test_a_picture_gets_back_what_a_history_forgot():
    y = wb.relu(wb.Variable(np.ones((130, 128))) @ np.ones((128, 128)) + 1.0) * 2.0
    history = list(ancestors([y]))
    assert sum(np.isnan(t.numpy()).all() for t in history) == 2
    forgetting.remember(history)
    assert [float(t[0, 0]) for t in history[-4:]] == [128, 129, 129, 258]


def test_the_gradients_of_slices_of_halves_are_added_as_floats():
    def f(x):
        return sum(wb.reduce_sum(wb.cast(x[:], "float32") * c) for c in (-4e4, 4e4, 4e4))

    assert wb.grad(f)(np.ones(2, "float16")).tolist() == [4e4, 4e4]


def test_a_rule_of_the_users_may_keep_its_gradient():
    kept, cotangent, same = [], np.ones(2), wb.primitive(lambda x: x * 1)
    same.gradient("x")(lambda g, out, x: kept.append(g) or g)
    wb.vjp(same, np.ones(2))[1](cotangent)
    wb.registry.remove("<lambda>")
    cotangent[:] = 7
    assert kept[0].tolist() == [1, 1]
