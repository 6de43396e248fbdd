from functools import cache, partial, wraps

import numpy as np
import pytest

import fineness_lab as fl


def core(x):
    return np.sum(x)


def unrelated(x):
    return np.sum(x) + x.core


def middle(x):
    return [core(item) for item in x]


def outer(x):
    return middle(x)


def logged(function):
    @wraps(function)
    def wrapper(*args):
        return function(*args)

    return wrapper


def closure_over(function):
    return lambda x: function(x)


class Base:
    def step(self, x):
        return core(x)


class Model(Base):
    def run(self, x):
        return self.step(x)

    def apart(self, x):
        return x

    def __call__(self, x):
        return self.run(x)


TABLE = {"a": [core]}


@pytest.mark.parametrize(
    "other",
    [
        core,
        partial(core),
        partial(map, core),
        outer,
        logged(core),
        cache(core),
        np.vectorize(core),
        closure_over(core),
        Model().run,
        Model(),
        lambda x: Model().run(x),
        lambda x, f=core: f(x),
        lambda x: TABLE["a"][0](x),
    ],
)
def test_shared_code_is_found_however_it_is_reached(other):
    found = fl.independence(other, core)
    assert not found.independent
    assert found.path_a[-1].endswith("core")


def test_the_error_shows_the_path():
    with pytest.raises(fl.NotIndependent, match=r"outer -> \S*middle -> \S*core"):
        fl.assert_independent(outer, core)


def test_unrelated_functions_are_independent_though_they_use_numpy_and_one_decorator():
    assert fl.assert_independent(core, unrelated)
    assert fl.assert_independent(logged(core), logged(unrelated))


def test_a_library_function_is_not_independent_of_itself():
    assert not fl.independence(np.mean, partial(np.mean, axis=0))
    assert not fl.independence(lambda x: np.mean(x), np.mean)
    assert fl.independence(np.mean, np.median)


def test_imports_inside_functions_and_shared_constants_are_followed(module):
    module("shared_lib", "RATE = 0.1\ndef f(): return 1")
    a = module("side_a", "def f():\n import shared_lib as s\n return s.f() * s.RATE")
    b = module("side_b", "def f():\n from shared_lib import f as g\n return g()")
    c = module("side_c", "import shared_lib\ndef f(): return shared_lib.RATE")
    assert fl.independence(a.f, b.f).shared == {"shared_lib.f"}
    assert fl.independence(a.f, c.f).shared == {"shared_lib.RATE"}
    assert fl.independence(a.f, b.f, ignore=["shared_lib"])
    assert fl.independence(b.f, c.f)


def test_a_mutation_that_makes_the_reference_share_code_is_killed():
    @fl.check
    def apart():
        fl.assert_independent(core, unrelated)

    fl.mutation(apart)(lambda patch: patch.replace("unrelated", outer))
    result = fl.run_check(apart)
    assert (result.certifying, result.independence) == (True, "measured")
