"""The layers are import-linter's to check. This looks inside them too."""

import grimp
import numpy as np
from scipy.sparse.csgraph import connected_components


def circles(package):
    """Groups of modules that reach one another, by any import: also a late or a typing one."""
    graph = grimp.build_graph(package, cache_dir=None)
    modules = sorted(graph.modules)
    imports = [graph.find_modules_directly_imported_by(module) for module in modules]
    edges = [[other in imported for other in modules] for imported in imports]
    count, labels = connected_components(np.array(edges), connection="strong")
    groups = ([m for m, of in zip(modules, labels, strict=True) if of == n] for n in range(count))
    return [group for group in groups if len(group) > 1]


def test_no_modules_import_one_another_in_a_circle():
    assert circles("fineness_lab") == []


def test_a_circle_through_a_late_and_a_typing_import_is_found(tmp_path, monkeypatch):
    sources = {
        "__init__": "",
        "a": "def late():\n    from ring import b",
        "b": "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from ring import a",
        "c": "from ring import a",
    }
    (tmp_path / "ring").mkdir()
    for name, source in sources.items():
        (tmp_path / "ring" / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    assert circles("ring") == [["ring.a", "ring.b"]]
