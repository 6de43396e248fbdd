import os

import numpy as np
import pytest

import fineness_lab as fl

LIB = """
    FACTOR = 4
    OTHER = 4

    def scale(x):
        return FACTOR * x

    class Base:
        def inherited(self):
            return 1

    class Model(Base):
        __slots__ = ("size",)

        @staticmethod
        def helper(x):
            return x
"""


def test_aliases_follow_the_patch_and_equal_constants_do_not(module):
    lib = module("lib", LIB)
    user = module("user", "from lib import (\n  scale as s,  # why\n  FACTOR as F, OTHER)")
    stranger = module("stranger", "FACTOR = 4")
    original = lib.scale
    with fl.Patch() as patch:
        patch.replace("lib.scale", abs).replace("lib.FACTOR", 3)
        assert (user.s, user.F) == (abs, 3)
        assert (user.OTHER, lib.OTHER, stranger.FACTOR) == (4, 4, 4)
    assert (user.s, lib.scale, user.F, lib.FACTOR) == (original, original, 4, 4)


def test_a_replacement_may_call_the_function_that_it_replaces(module):
    module("lib", LIB)
    module(
        "own_checks",
        """
        import fineness_lab as fl
        from lib import scale

        @fl.check
        def scales():
            return scale(1) == 4

        @fl.mutation(scales)
        def doubled(patch):
            patch.replace("lib.scale", lambda x: 2 * scale(x))
        """,
    )
    assert fl.run_check("scales").certifying


def test_a_module_first_imported_under_a_patch_is_restored_too(module):
    lib = module("lib", LIB)
    with fl.Patch() as patch:
        patch.replace("lib.scale", lambda x: 0).replace("lib.FACTOR", 3)
        late = module("late", "from lib import FACTOR, scale")
    assert (late.scale, late.FACTOR) == (lib.scale, 4)


def test_everything_is_restored_after_an_error(module, monkeypatch):
    lib, array = module("lib", LIB), np.array([1.0, 2.0, 3.0])
    model, before = lib.Model(), dict(vars(lib.Model))
    model.size = 1
    monkeypatch.setenv("KEPT", "yes")
    with pytest.raises(KeyboardInterrupt), fl.Patch() as patch:
        patch.replace("lib.Model.helper", lambda x: -x).replace(lib.Model, "inherited", lambda s: 2)
        patch.replace(model, "size", 2).replace(model, "size", 3)
        patch.setenv("KEPT", None).setenv("ADDED", 1)
        patch.perturb(array, where=0).perturb(array, "scale", slice(1, None), factor=2)
        assert (model.helper(1), model.inherited(), model.size) == (-1, 2, 3)
        assert ("KEPT" in os.environ, os.environ["ADDED"]) == (False, "1")
        assert array.tolist() == [0, 4, 6]
        raise KeyboardInterrupt
    assert (dict(vars(lib.Model)), model.size, array.tolist()) == (before, 1, [1, 2, 3])
    assert (os.environ["KEPT"], "ADDED" in os.environ) == ("yes", False)


@pytest.mark.parametrize(
    ("target", "nearest"),
    [
        ("lib.FACTR", "FACTOR"),
        ("lib.Modl.helper", "Model"),
        ("libb.FACTOR", "lib"),
        ("LIBB", "LIB"),
    ],
)
def test_a_misspelt_name_gets_the_nearest(module, target, nearest):
    module("lib", LIB)
    with pytest.raises(fl.PatchError, match=f"(?i)Did you mean '{nearest}'"):
        fl.Patch().replace(target, 3)
