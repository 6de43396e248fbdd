"""Run a check against one mutant inside a warm worker, and leave the worker as it was."""

import ast
import builtins
import decimal
import os
import pickle
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import spec_from_file_location
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle.cloudpickle
import numpy as np

from fineness_lab.certification.calling import caller
from fineness_lab.certification.mutants.operators import (
    REACHED,
    definition_at,
    is_literal,
    key_of,
    mark_statements,
)
from fineness_lab.certification.mutants.target import Target
from fineness_lab.certification.patching import Patch, namespaces_of
from fineness_lab.certification.trial import Trial, run_trial
from fineness_lab.engine.seeds import seeded
from fineness_lab.usercode import code_objects, user_file

CLEAN, MARKED = "clean", "marked"
_WORTH_TIMING_AGAIN = 0.1
# For each mutated module, the loaded modules that are known to stay.
_libraries: dict[str | None, set[str]] = {}


class Run(NamedTuple):
    """What all the tasks of one call share."""

    target: Target
    seed: int
    limit: float | None = None


class Survey(NamedTuple):
    """A run of the code as it is: the statements that it reached, and the libraries it needs."""

    trial: Trial
    reached: frozenset[int]
    libraries: tuple[str, ...]


def survey(run: Run, how: str) -> Survey:
    tree, sites = run.target.parse()
    reached: dict[int, bool] = {}
    if how == MARKED:
        if run.target.function and not run.target.module:
            # The statement that defined the function ran earlier, in the user's own process.
            definition = definition_at(tree, *run.target.function)
            inside = {id(node) for node in ast.walk(definition) if node is not definition}
            reached = {key_of(site): True for site in sites if id(site.statement) not in inside}
        mark_statements(tree, sites)
    loaded = len(sys.modules)
    setattr(builtins, REACHED, reached)
    try:
        trial = _attempt(run, tree)
    finally:
        delattr(builtins, REACHED)
    if how == CLEAN and len(sys.modules) > loaded and trial.seconds > _WORTH_TIMING_AGAIN:
        # The time limit is to come from the check, and not from its first imports.
        trial = _attempt(run, tree)
    libraries = tuple(
        name
        for name, module in list(sys.modules.items())
        if getattr(module, "__dict__", {}).get("__spec__") and not _is_volatile(name, run.target)
    )
    return Survey(trial, frozenset(reached), libraries)


def try_mutant(run: Run, number: int | None) -> Trial:
    """The check against the mutant with this number, or against the code as it is."""
    tree, sites = run.target.parsed
    with Patch(()) as patch:
        if number is not None:
            patch.replace(sites[number].node, sites[number].field, sites[number].new)
        return _attempt(run, tree)


def _attempt(run: Run, tree: ast.Module) -> Trial:
    target = run.target

    def call(seed: int) -> Any:
        code = compile(tree, target.file, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, True)
        with seeded({"python_random": seed, "numpy": seed}):
            module = target.module and _import_as(target, code, undo)
            check, function = pickle.loads(target.pickled)
        if function is not None:
            _swap_code(function, code, tree, undo.enter_context(Patch(())))
        for namespace in namespaces_of(check):
            namespace.update((a, getattr(module, name)) for a, name in target.aliases.items())
        return caller(check)(seed)

    with _left_as_found(target) as undo:
        trial = run_trial(call, run.seed, run.limit)
    # Only the text of a verdict travels back: its draws may be large.
    return replace(trial, verdict=None, error=trial.detail or None)


@contextmanager
def _left_as_found(target: Target) -> Iterator[ExitStack]:
    """Each attempt imports the user's modules anew, so no state of theirs outlives a mutant."""
    environment, path = os.environ.copy(), sys.path[:]
    earlier = _forget_modules(target)
    # Otherwise a class from a cell would be reused, still derived from an earlier mutant's.
    cloudpickle.cloudpickle._DYNAMIC_CLASS_TRACKER_BY_ID.clear()
    try:
        with (
            open(os.devnull, "w", encoding="utf-8") as nowhere,
            chdir(os.curdir),
            redirect_stdout(nowhere),
            redirect_stderr(nowhere),
            warnings.catch_warnings(),
            decimal.localcontext(),
            np.errstate(),
            ExitStack() as undo,
        ):
            yield undo
    finally:
        _forget_modules(target)
        sys.modules.update(earlier)
        sys.path[:] = path
        if os.environ != environment:
            os.environ.clear()
            os.environ.update(environment)


def _forget_modules(target: Target) -> dict[str, ModuleType]:
    libraries, forgotten = _libraries.setdefault(target.module, set()), {}
    for name in sys.modules.keys() - libraries:
        if _is_volatile(name, target):
            forgotten[name] = sys.modules.pop(name)
        else:
            libraries.add(name)
    return forgotten


def _is_volatile(name: str, target: Target) -> bool:
    """Whether a module is the user's or the target's, and can be imported a second time."""
    module = sys.modules[name]
    package = (target.module or "").partition(".")[0]
    if name.startswith("__") or not (name.partition(".")[0] == package or user_file(module)):
        return False
    return (getattr(module, "__file__", None) or ".py").endswith(".py")


def _import_as(target: Target, code: CodeType, undo: ExitStack) -> ModuleType:
    class Loader(SourceFileLoader):
        def get_code(self, fullname: str | None) -> CodeType:
            return code

        def find_spec(self, name: str, *_: Any) -> Any:
            if name == target.module:
                return spec_from_file_location(name, target.file, loader=self)
            return None

    finder: Any = Loader(str(target.module), target.file)
    sys.meta_path.insert(0, finder)
    undo.callback(sys.meta_path.remove, finder)
    return import_module(finder.name)


def _swap_code(function: FunctionType, code: CodeType, tree: ast.Module, patch: Patch) -> None:
    """Give the function itself the mutant's code and defaults, so that every alias sees them."""
    place = (function.__code__.co_name, function.__code__.co_firstlineno)
    mutant = next(c for c in code_objects(code) if (c.co_name, c.co_firstlineno) == place)
    patch.replace(function, "__code__", mutant)
    arguments = definition_at(tree, *place).args

    def value(node: Any, otherwise: Any) -> Any:
        if not is_literal(node):
            return otherwise
        return eval(compile(ast.Expression(node), code.co_filename, "eval"), {})

    if function.__defaults__:
        defaults = map(value, arguments.defaults, function.__defaults__)
        patch.replace(function, "__defaults__", tuple(defaults))
    if known := function.__kwdefaults__:
        pairs = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
        named = {a.arg: value(node, known[a.arg]) for a, node in pairs if node}
        patch.replace(function, "__kwdefaults__", named)
