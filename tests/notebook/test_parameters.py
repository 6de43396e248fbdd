import json
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fineness_lab as fl
from fineness_lab.experiments.notebook import launch
from fineness_lab.experiments.notebook.parameters import prepare, python_source
from fineness_lab.experiments.notebook.template import Template, code_cell, load_template
from fineness_lab.experiments.notebook.typed import typed_parameters

DEFAULTS = """
%matplotlib inline
label = "y"
count: int = 3
rate = 0.5
switch = False
seeds = [0]
sides = ("yes", "no")
options = {}
anything = None
target = None
drop = []
models = None
"""


def template(source=DEFAULTS, built_in=True):
    return Template("study", [code_cell(source, "p", ["parameters"])], built_in)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("label", "1", "1"),
        ("label", "[x]", "[x]"),
        ("label", """it's "so" \\n""", """it's "so" \\n"""),
        ("target", "1", "1"),
        ("target", "None", "None"),
        ("target", "{a}", "{a}"),
        ("count", "010", 10),
        ("count", "1e6", 1_000_000),
        ("count", "1_000", 1000),
        ("count", "0.5", 0.5),
        ("count", "None", None),
        ("count", '"auto"', "auto"),
        ("rate", "1", 1.0),
        ("rate", "-1e-3", -0.001),
        ("switch", "no", False),
        ("switch", "True", True),
        ("seeds", "1,2", [1, 2]),
        ("seeds", "7", [7]),
        ("sides", "no", ("no",)),
        ("sides", "[no, yes]", ("no", "yes")),
        ("drop", "duration", ["duration"]),
        ("drop", "a, 2024", ["a", "2024"]),
        ("drop", '["a,b", 007, no]', ["a,b", "007", "no"]),
        ("drop", "", []),
        ("models", "[histgb, linear]", ["histgb", "linear"]),
        ("models", "{deep: {depth: 8, rate: 1e-2}}", {"deep": {"depth": 8, "rate": 0.01}}),
        ("options", "{date_format: '%d/%m/%Y'}", {"date_format": "%d/%m/%Y"}),
        ("options", "{0: 1.0, '1': no, day: 2024-01-02}", {0: 1.0, "1": "no", "day": "2024-01-02"}),
        ("anything", "007", "007"),
        ("anything", "12:30", "12:30"),
        ("anything", "{run}/a.csv", "{run}/a.csv"),
        ("anything", "2", 2),
    ],
)
def test_the_default_says_how_typed_text_is_read(name, text, expected):
    assert repr(typed_parameters(template(), [(name, text)])) == repr({name: expected})


def test_a_repeated_parameter_extends_a_list_and_nothing_else():
    assert typed_parameters(template(), [("drop", "a"), ("drop", "b,c")]) == {"drop": list("abc")}
    with pytest.raises(fl.InputError, match="'label' is given twice"):
        typed_parameters(template(), [("label", "a"), ("label", "b")])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("switch", "maybe", "true or false"),
        ("rate", "0,7", "'rate' takes a number"),
        ("count", "90,100", "'count' takes a number"),
        ("seeds", "1;2", "'seeds' takes a number"),
        ("options", "{a: [}", "'options' is not YAML"),
        ("options", "{a: 1, a: 2}", "repeated key a"),
        ("options", "{a: !!python/name:os.getcwd ''}", "has the tag"),
        ("options", "{a: &x [*x]}", "limit"),
        ("options", "[" * 2000 + "]" * 2000, "nested deeper"),
    ],
    ids=range(9),
)
def test_bad_text_is_refused_by_name(name, text, message):
    with pytest.raises(fl.InputError, match=message):
        typed_parameters(template(), [(name, text)])


def test_yaml_and_json_files_agree_and_the_command_line_wins(tmp_path):
    values = {"label": "1 😀", "rate": 1e-05, "drop": ["no"], "target": None, "count": 4}
    (tmp_path / "p.json").write_text(json.dumps(values, indent="\t"))
    text = "label: 1 😀\nrate: 1e-5\ndrop: no\ntarget:\ncount: 4\n"
    (tmp_path / "p.yaml").write_text(text, encoding="utf-8-sig")
    for name in ("p.json", "p.yaml"):
        found = typed_parameters(template(), [("count", "5")], tmp_path / name)
        assert found == values | {"count": 5}


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: (
        st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.integers(), inner)
    ),
    max_leaves=8,
)


@given(values)
@settings(derandomize=True, deadline=None, max_examples=60)
def test_any_literal_is_written_as_it_was_given(value):
    assert repr(eval(python_source("x", value))) == repr(value)


@pytest.mark.parametrize("value", [pd.DataFrame(), [len], OrderedDict(a=1), np.zeros(2)])
def test_what_cannot_arrive_as_given_is_refused_by_name(value):
    with pytest.raises(fl.InputError, match="parameter 'anything' holds a"):
        prepare(template(), {"anything": value})


def test_values_arrive_in_the_kernel_as_given(notebook):
    given = {"a": {0: 1.0}, "b": (1,), "c": np.int64(3), "d": Path("{x}/y"), "e": "'\"\n%time $a"}
    path = notebook(
        "import pickle, pathlib; pathlib.Path('got').write_bytes(pickle.dumps([a, b, c, d, e]))",
        parameters="a = b = c = d = e = None",
        name="{a} b.ipynb",
    )
    fl.run_notebook(path, given, out="{out}")
    assert repr(pd.read_pickle("got")) == repr(list(given.values()))
    assert fl.load_record("latest", out="{out}").name == "{a} b"


def test_a_misspelt_name_stops_before_a_kernel_starts(notebook, lab, monkeypatch):
    monkeypatch.setattr(launch, "execute", lambda *args, **options: pytest.fail("a kernel started"))
    code, _, error = lab("run", notebook("1", parameters="target = 1"), "-p", "traget", "-1e-3")
    assert code == 2
    assert error == "fineness-lab: study has no parameter 'traget'. Did you mean 'target'?\n"
    assert not Path("results").exists()
    assert "Did you mean 'reproduce'" in lab("run", "reprodcue")[2]
    assert "takes no global seed" in lab("run", "benchmark", "--seed", "5")[2]
    assert "no cell tagged" in lab("run", notebook("1"), "-p", "a", "1")[2]


def test_a_parameter_that_another_is_derived_from_is_refused():
    derived = template("n = 1\nm = 2 * n")
    assert prepare(derived, {"m": 5}).values == {"m": "5"}
    with pytest.raises(fl.InputError, match=r"Line 2 .* uses 'n'"):
        prepare(derived, {"n": 5})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not JSON"),
        ('{"worksheets": []}', "not a Jupyter notebook"),
        ('{"cells": [], "metadata": {"kernelspec": {"language": "R"}}}', "written in R"),
    ],
)
def test_a_file_that_is_no_python_notebook_is_named(tmp_path, content, message):
    (tmp_path / "a.ipynb").write_text(content)
    with pytest.raises(fl.InputError, match=message):
        load_template(tmp_path / "a.ipynb")
