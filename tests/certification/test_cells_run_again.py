"""What a cell declared goes when it runs again. The requests are those that JupyterLab sends."""

import pytest
from jupyter_client.manager import start_new_kernel

CHECK = "@fl.check(provenance='independent', exact=True)\ndef {}():\n    return K == {}\n"
MUTATION = "@fl.mutation({})\ndef {}(patch):\n    patch.replace('K', {})\n"
NAMES = "{r.name: [m.name for m in r.mutations] for r in fl.run_all()}"


@pytest.fixture(scope="module")
def client():
    manager, client = start_new_kernel()
    yield client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.fixture
def run(client):
    def run(code, **metadata):
        """Run a cell, and give the names of the checks and mutations after it."""
        content = {"code": code, "silent": False, "user_expressions": {"names": NAMES}}
        client.shell_channel.send(client.session.msg("execute_request", content, metadata=metadata))
        while (reply := client.get_shell_msg(timeout=120))["msg_type"] != "execute_reply":
            pass
        assert reply["content"]["status"] == "ok", reply["content"]
        return eval(reply["content"]["user_expressions"]["names"]["data"]["text/plain"])

    run("import fineness_lab as fl\nfl.reset_registry()\nK = 1", cellId="top")
    return run


@pytest.mark.parametrize("cell", [{"cellId": "a"}, {}], ids=["with an id", "without"])
def test_a_renamed_check_or_mutation_is_gone(run, cell):
    for check, mutation in (("old", "m"), ("old", "renamed"), ("new", "renamed")):
        code = CHECK.format(check, 1) + MUTATION.format(check, mutation, 2)
        assert run(code, **cell) == {check: [mutation]}


def test_other_cells_keep_what_they_declared(run):
    run(CHECK.format("c", 1), cellId="a")
    run(MUTATION.format("c", "first", 2), cellId="b")
    run(MUTATION.format("c", "second", 3), cellId="c")
    assert run(CHECK.format("c", 1.0), cellId="a") == {"c": ["first", "second"]}
    assert run(MUTATION.format("c", "edited", 4), cellId="b") == {"c": ["second", "edited"]}
    assert run("# emptied", cellId="b") == {"c": ["second"]}
    assert run("pass", cellId="d", deletedCells=["c"]) == {"c": []}
    assert run(CHECK.format("d", "1 + 0"), cellId="a") == {"d": []}


def test_like_cells_without_ids_are_kept_apart(run):
    cell = "@fl.invariant\ndef {0}():\n    return hasattr(K, '{0}') and K.{0} >= 0"
    run(cell.format("real"))
    assert list(run(cell.format("imag"))) == ["real", "imag"]


def test_checks_of_an_imported_module_outlive_the_cell_that_imports_it(run, tmp_path):
    (tmp_path / "own.py").write_text("import fineness_lab as fl\nfl.invariant('i')(lambda: True)")
    code = f"import sys\nsys.path.append({str(tmp_path)!r})\nimport own"
    assert run(code, cellId="a") == run(code, cellId="a") == {"i": []}
