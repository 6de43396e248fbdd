import shutil
from pathlib import Path

import nbformat
import pytest

import fineness_lab as fl

CELLS = (
    "%matplotlib inline\nimport fineness_lab as fl",
    "def double(x):\n    return x * 2\n\nprint('noise')",
    "%%time\nimport math",
    """
    @fl.check(provenance="independent", exact=True)
    def doubles():
        return double(3) == 6

    @fl.mutation(doubles)
    def triples(patch):
        patch.replace("double", lambda x: x * 3)
    """,
)


def test_verify_and_mutants_exit_0(pi_project, lab):
    verify = lab("verify", "--ledger", "fineness.ledger.yaml", "--import", "checks")
    assert (verify.returncode, verify.stdout[:12]) == (0, "LEDGER GREEN")

    name = "pi_is_right"
    mutants = lab("mutants", "--module", "pi_estimator", "--check", name, "--import", "checks")
    assert (mutants.returncode, mutants.stderr) == (0, "")
    assert "Div -> Mult" in mutants.stdout and "se = FACTOR * math.sqrt" in mutants.stdout


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ("fl.invariant('i')(lambda: True)", 0),
        ("fl.invariant('i')(lambda: False)", 1),
        ("fl.check(name='no_mutation')(lambda: True)", 1),
        ("fl.check(name='c')(lambda: fl.Estimate(1, 1).equivalent_to(0, 1))", 3),
        ("", 2),
        ("1 / 0", 2),
    ],
)
def test_check_exits_by_its_result(write, lab, source, code):
    write("sub/own.py", f"import fineness_lab as fl\n{source}")
    result = lab("check", "--import", "sub/own.py")
    assert result.returncode == code
    assert len(result.stderr.splitlines()) == (code == 2)


def test_a_red_ledger_exits_1(pi_project, write, lab):
    write("red.yaml", "components: {a: {level: L3, evidence: pi_is_right}}")
    result = lab("verify", "--ledger", "red.yaml", "--import", "checks")
    assert result.returncode == 1
    assert "Add an invariant and a scope" in result.stdout


def test_a_blind_check_exits_1_though_its_component_claims_nothing(pi_project, write, lab):
    write("checks.py", Path("checks.py").read_text().replace("3.0", "4.001"))
    write("modest.yaml", "components: {a: {level: L0, evidence: pi_is_right}}")
    result = lab("verify", "--ledger", "modest.yaml", "--import", "checks")
    assert (result.returncode, "blind" in result.stdout) == (1, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("verify --ledger typo.yaml --import checks", "'levl'"),
        ("verify --ledger absent.yaml", "absent.yaml"),
        ("check --import cheks", "Did you mean 'checks'"),
        ("check --import typo.ipynb", "not a notebook"),
        ("mutants --module jitted --import checks", "uses numba"),
        ("mutants --module pi_estimator --check pi --import checks", "pi_is_right"),
    ],
)
def test_what_cannot_run_exits_2_with_one_line(pi_project, write, lab, arguments, words):
    write("typo.yaml", "components: {a: {levl: L1}}")
    write("typo.ipynb", '{"cells": [')
    write("jitted.py", "from numba import njit\n@njit\ndef f(x):\n    return x + 1")
    result = lab(*arguments.split())
    (line,) = result.stderr.splitlines()
    assert (result.returncode, words in line) == (2, True), line


def test_checks_and_functions_are_imported_from_a_notebook(lab, notebook):
    book = notebook(*CELLS, "1 / 0")
    book.cells[-1].metadata.tags = ["skip-import"]
    nbformat.write(book, "my work.ipynb")

    checked = lab("check", "--import", "my work.ipynb")
    assert (checked.returncode, checked.stdout[:13]) == (0, "CHECK doubles"), checked.stderr
    mutated = lab("mutants", "--function", "double", "--import", "my work.ipynb")
    assert "killed=2  survived=0" in mutated.stdout, mutated.stderr


def test_a_recorded_run_reproduces_from_a_moved_folder_and_sees_an_edit(
    pi_project, project, monkeypatch
):
    fl.check(name="of_the_caller")(lambda: False)
    run = fl.run_certification("checks.py", "fineness.ledger.yaml", mutate="pi_estimator", seed=3)
    assert [result.name for result in run.checks] == ["pi_is_right"]
    assert (run.outcome, run.ledger.level, run.mutants.killed > 0) == ("PASS", "L2", True)
    assert str(project) not in (run.record.folder / "record.json").read_text()

    monkeypatch.chdir(project.parent)
    moved = Path(shutil.move(project, project.with_name("moved")))
    record = fl.load_record("latest", out=moved / "results")
    assert fl.reproduce(record).status == "reproduced"

    source = moved / "pi_estimator.py"
    source.write_text(source.read_text().replace("FACTOR = 4.0", "FACTOR = 3.25"))
    assert fl.reproduce(record).status == "not_reproduced"


def test_a_notebook_that_certifies_itself_is_stopped(project, notebook):
    nbformat.write(
        notebook(*CELLS[1:2], "import fineness_lab as fl\nfl.run_certification('n.ipynb')"),
        "n.ipynb",
    )
    with pytest.raises(fl.InputError, match=r"cell 2.*skip-import"):
        fl.run_certification("n.ipynb")


def test_the_template_records_a_run_and_exits_by_its_result(pi_project, write, lab):
    passed = lab("run", "certify")
    assert passed.returncode == 0, passed.stderr
    assert fl.load_record("latest").metrics["error_bar_is_honest/certifying"] is True

    write("red.yaml", "components: {a: {level: L3, evidence: pi_is_right}}")
    failed = lab("run", "certify", "-p", "checks", "checks.py", "-p", "ledger", "red.yaml")
    assert failed.returncode == 1, failed.stderr
    assert fl.load_record("latest").metrics["level/a"] == "L2"
