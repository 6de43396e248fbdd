import json
from pathlib import Path

import pytest

import fineness_lab as fl

EXPECTED = {
    "no": fl.Component("no", "L2", evidence=("one_name",), scope="café", precision=0.001),
    "1.10": fl.Component("1.10", "L2", inputs=("no",), precision="1%"),
}
YAML = """\
components:
  no:
    level: l2
    evidence: one_name
    scope: café
    inputs:
    precision: 1e-3
  1.10: {<<: {level: L2}, inputs: [no], precision: 1 %}
"""
JSON = json.dumps(
    {"components": {name: c.to_entry() for name, c in EXPECTED.items()}},
    ensure_ascii=False,
    indent="\t",
)
BOMB = "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}*a{i}]\n" for i in range(12))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(("name", "text"), [("l.yml", YAML), ("L.JSON", JSON)])
def test_a_ledger_reads_the_same_however_it_was_saved(project, name, text, encoding):
    Path(name).write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert fl.Ledger.load(name).components == EXPECTED


def test_no_break_spaces_count_as_spaces(write):
    assert fl.Ledger.load(write("l.yaml", YAML.replace(" ", "\xa0"))).components == EXPECTED


@pytest.mark.parametrize("name", ["l.yaml", "l.json"])
def test_a_saved_ledger_loads_again(project, name):
    fl.Ledger(EXPECTED).save(name)
    assert fl.Ledger.load(name).components == EXPECTED


FAULTS = [
    ("components: {a: {level: L1, input: [b]}}", "'input'. Did you mean 'inputs'"),
    ("component: {a: {level: L1}}", "'component'.*Did you mean 'components'"),
    ("components: {a: {levl: L1}}", "'levl'. Did you mean 'level'"),
    ("components:\n  a: {level: L1}\n  a: {level: L0}", "'a' is repeated on line 3"),
    ("components: {a: {level: L1, level: L0}}", "'level' is repeated"),
    ('{"components": {"a": {"level": "L1", "level": "L0"}}}', "'level' is repeated"),
    ("components: {a: {}}", "no 'level'"),
    ("components: {a: L2}", "'a' must hold keys"),
    ("components: {a: {level: L4}}", "'level' 'L4'"),
    ("components: {a: {level: L1, scope: [x]}}", "'scope'"),
    ("components: {a: {level: L1, evidence: [[x]]}}", "'evidence'"),
    ("components: {a: {level: L1, inputs: [bb]}, b: {level: L0}}", "Did you mean 'b'"),
    ("components: {a: {level: L1, inputs: b}, b: {level: L0, inputs: a}}", "circle"),
    ("components: {a: {run: latest, evidence: c}}", "both 'run' and 'evidence'"),
    ("components: {a: {level: L1, precision: 0}}", "'precision' '0'"),
    ("components: {a: {level: L1, precision: high}}", "'precision' 'high'"),
    ("components: {}", "at least one"),
    ("", "'components'"),
    ("components:\n\ta: {level: L1}", "not tabs"),
    ("components: {a: {level: [L1", "truncated"),
    ('{"components": {"a": ', "truncated"),
    ("components: !!python/object/apply:os.getcwd []", "tag"),
    ("a: " + "[" * 100 + "]" * 100, "nested deeper"),
    ("a: " + "[" * 100_000, "nest"),
    ('{"a": ' + "[" * 100_000, "nested deeper"),
    ("a0: &a0 [x]\n" + BOMB, "aliases expanded"),
    ("components: &a {a: *a}", "aliases expanded"),
    ("#" * (17 * 2**20), "larger than the limit"),
]


@pytest.mark.parametrize(("text", "words"), FAULTS, ids=[words for _, words in FAULTS])
def test_a_fault_is_named_in_one_line(write, text, words):
    with pytest.raises(fl.LedgerError, match=words) as caught:
        fl.Ledger.load(write("l.json" if text.startswith("{") else "l.yaml", text))
    assert "\n" not in str(caught.value)


def test_unknown_evidence_gets_the_nearest_check():
    fl.check(name="one_name")(lambda: True)
    with pytest.raises(fl.LedgerError, match="Did you mean 'one_name'"):
        fl.Ledger({"a": {"level": "L1", "evidence": "one_nam"}}).certify()
