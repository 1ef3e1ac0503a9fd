"""An op sorts its arguments as Python binds them, in whatever form and order the calls come."""

import math

import pytest

import workbench as wb
from workbench.core.parameters import Parameters


def optional(x, a: wb.Tensor | None = None, b: wb.Tensor | None = None, axis=-1, *, name="n"): ...
def variadic(x, *parts: wb.Tensor | None, key): ...


OPTIONAL = Parameters(optional)


@pytest.mark.parametrize(
    ("args", "kwargs", "values", "settings"),
    [
        ((1,), {}, [1], {"a": None, "b": None, "axis": -1, "name": "n"}),
        ((1, 2, 3, (4, 5)), {}, [1, 2, 3], {"axis": (4, 5), "name": "n"}),
        ((1, None, 3, [4]), {}, [1, 3], {"a": None, "axis": [4], "name": "n"}),
        ((), {"b": 3, "name": 0, "x": 1}, [1, 3], {"a": None, "axis": -1, "name": 0}),
        ((), {"x": 1, "name": 0, "b": None}, [1], {"a": None, "b": None, "axis": -1, "name": 0}),
    ],
)
def test_an_optional_input_that_is_none_is_a_setting(args, kwargs, values, settings):
    assert OPTIONAL.split(args, kwargs) == (values, settings)


def test_any_number_of_parts():
    parameters = Parameters(variadic)
    for count in 3, 1, 2, 1:
        assert parameters.split(tuple("abc"[:count]), {"key": count}) == (list("abc"[:count]), {"key": count})


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [((), {}, "missing"), ((1, 2, 3), {}, "too many"), ((1,), {"x": 1}, "multiple"), ((1,), {"pern": 1}, "pern")],
)
def test_a_call_that_does_not_fit_is_refused(args, kwargs, message):
    with pytest.raises(TypeError, match=message):
        wb.transpose(*args, **kwargs)


def test_an_input_before_a_slash_may_go_by_name():
    @wb.primitive
    def scaled(x, /, by=2):
        return x * by

    assert [float(scaled(3.0)), float(scaled(x=3.0, by=4))] == [6, 12]


@pytest.mark.parametrize(
    ("options", "factor"), [({}, 2), ({"a": 3}, 6), ({"b": 5, "by": 1, "a": 3}, 15), ({"options": 7}, 14)]
)
def test_free_keywords_reach_the_function_and_its_rules_as_they_were_given(options, factor):
    free = {name: value for name, value in options.items() if name != "by"}

    def shape(x, by, **options):
        assert options == free
        return x

    @wb.primitive(shape=shape)
    def scaled(x, by=2, **options):
        assert options == free
        return x * by * math.prod(options.values())

    @scaled.gradient("x")
    def _(g, out, x, by, **options):
        return g * by * math.prod(options.values())

    def f(x):
        return scaled(x, **options)

    assert [float(each) for each in wb.value_and_grad(f)(10.0)] == [10 * factor, factor]
    assert float(wb.jvp(f, (10.0,), (1.0,))[1]) == factor
    with wb.gradient_override({"scaled": lambda g, out, x, by, **options: g * len(options)}):
        assert float(wb.grad(f)(10.0)) == len(free)
    with wb.Graph() as graph:
        y = f(x := wb.placeholder("x", [], "float64"))
    assert float(graph.run(y, {x: 10.0})) == 10 * factor
