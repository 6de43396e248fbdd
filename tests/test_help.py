"""What a user gets from Shift-Tab, from an editor's completion and from a type checker."""

import doctest
import inspect
import pkgutil
import re
import subprocess
import sys
import zipfile
from importlib import import_module
from pathlib import Path

import jedi
import pytest

import fineness_lab as fl
from fineness_lab.display.explorers.explorer import Explorer
from fineness_lab.displayable import Displayable

ROOT = Path(__file__).parents[1]
NAMES = {f"fl.{name}": getattr(fl, name) for name in fl.__all__}


def is_ours(cls):
    return cls.__module__.startswith("fineness_lab.")


def family(cls):
    return {cls}.union(*map(family, cls.__subclasses__()))


def public_methods():
    """Those of the public classes and of every type of result, each under its defining class."""
    for module in pkgutil.walk_packages(fl.__path__, "fineness_lab."):
        if not module.name.endswith("__main__"):
            import_module(module.name)
    classes = {*filter(inspect.isclass, NAMES.values()), *family(Displayable), *family(Explorer)}
    owners = {base for cls in classes for base in cls.__mro__ if is_ours(base)}
    members = {
        f"{owner.__name__}.{name}": getattr(owner, name, None)
        for owner in owners
        for name in vars(owner)
        if not name.startswith("_")
    }
    return {
        name: member
        for name, member in sorted(members.items())
        if inspect.isfunction(member) or inspect.ismethod(member)
    }


PUBLIC = NAMES | public_methods()


def docstring(thing):
    """A class must speak for itself. A method may inherit its docstring."""
    return (
        inspect.cleandoc(thing.__doc__ or "") if inspect.isclass(thing) else inspect.getdoc(thing)
    )


def sections(text):
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", text, flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def explained(section):
    """The names in a numpydoc list that have an indented explanation under them."""
    heads = re.findall(r"^(\S[^:\n]*)(?::.*)?\n +\S", section, flags=re.M)
    return {name.strip("\\* ") for head in heads for name in head.split(",")}


def gaps(thing):
    """What the docstring leaves out."""
    if not (text := docstring(thing)):
        return ["a docstring"]
    is_class, parts = inspect.isclass(thing), sections(text)
    if not (inspect.isroutine(thing) or is_class):
        return []
    if is_class and not any(map(inspect.isfunction, (thing.__init__, thing.__new__))):
        return []  # Python itself makes it, as with most errors.
    signature = inspect.signature(thing)
    lists = ["Parameters", "Other Parameters", *(["Attributes"] if is_class else [])]
    known = {"self"}.union(*(explained(parts.get(title, "")) for title in lists))
    missing = [name for name in signature.parameters if name not in known and name[0] != "_"]
    returns = not is_class and signature.return_annotation not in (None, "None")
    return missing + (["Returns"] if returns and not {"Returns", "Yields"} & set(parts) else [])


def examples(name):
    text = docstring(PUBLIC[name]) or ""
    return doctest.DocTestParser().get_doctest(
        text, {"fl": fl, "__name__": "__main__"}, name, "", 0
    )


def test_a_docstring_that_only_names_a_parameter_is_caught():
    def clip(x, low, high, *rest, copy=False) -> float:
        """Clip `x`, or a `copy`.

        Parameters
        ----------
        x : float
        low, high : float
            The limits.
        *rest
            More values.
        """

    assert gaps(clip) == ["x", "copy", "Returns"]


@pytest.mark.parametrize("name", PUBLIC)
def test_the_docstring_explains_each_parameter_and_the_result(name):
    assert gaps(PUBLIC[name]) == []


@pytest.mark.parametrize("name", NAMES)
def test_each_public_name_has_an_example(name):
    assert any(not example.options.get(doctest.SKIP) for example in examples(name).examples)


@pytest.mark.parametrize("name", [name for name in PUBLIC if examples(name).examples])
def test_the_example_runs(name, project):
    runner = doctest.DocTestRunner(False, False, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    report = []
    try:
        failed, _ = runner.run(examples(name), out=report.append)
    finally:
        fl.reset_registry()
    assert not failed, "".join(report)


@pytest.mark.parametrize(
    ("typed", "members"),
    [
        ("fl.", fl.__all__),
        ("fl.compare('wine').", ["metric", "swap", "calibration", "slices", "report", "plot"]),
        ("fl.compare('wine').swap().", ["overall", "checks", "sentence", "plot"]),
        ("fl.compare('wine').metric('linear').", ["value", "se", "ci", "agrees_with"]),
        ("fl.backtest('panel.csv').", ["gate", "reprice", "pnl_per_trade", "plot"]),
        ("fl.reproduce('latest').", ["status", "comparisons", "record"]),
        ("fl.explore().", ["result", "code", "set", "controls"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_editor_completes_the_members_without_running_anything(typed, members):
    script = jedi.Script(
        f"import fineness_lab as fl\n{typed}",
        project=jedi.Project(ROOT),
        environment=jedi.InterpreterEnvironment(),
    )
    assert set(members) - {completion.name for completion in script.complete()} == set()


def test_the_wheel_tells_editors_its_names_and_types(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {"fineness_lab/py.typed", "fineness_lab/__init__.pyi"} <= set(wheel.namelist())


def test_the_stub_hides_no_module_from_mypy_but_the_one_that_reads_it(monkeypatch):
    mypy = pytest.importorskip("mypy.main", reason="mypy is not installed")
    monkeypatch.chdir(ROOT)
    checked = {Path(source.path) for source in mypy.process_options([])[0]}
    assert set(Path("fineness_lab").rglob("*.py")) - checked == {Path("fineness_lab/__init__.py")}
