import re

import pytest
from bs4 import BeautifulSoup

import fineness_lab as fl
from fineness_lab.certification.mutants.report import Mutant, MutantReport


@pytest.mark.parametrize("name", ["<b>x</b>", "a|b", "$x_1$"])
def test_names_stay_text_and_nothing_needs_a_trusted_notebook(name):
    fl.check(name=name, against=name)(lambda: True)
    fl.mutation(name, describe=name)(lambda patch: None)
    ledger = fl.Ledger([fl.Component(name, "L1", evidence=name), fl.Component("z", "L1", name)])
    shown = [
        fl.report(fl.run_all()),
        fl.error_rates(name, seeds=3),
        ledger,
        ledger.certify(),
        MutantReport(name, name, (Mutant(1, 0, "Lt -> GtE", name, "SURVIVED"),)),
    ]
    for result in shown:
        markup = result._repr_html_()
        assert name in BeautifulSoup(markup, "html.parser").get_text()
        assert not re.search(r"<(b|svg|style|script)\b|var\(", markup)


def test_the_graph_marks_the_weakest_path_and_no_other_edge():
    components = {
        "guess": {"level": "L0"},
        "other": {"level": "L0"},
        "model": {"level": "L1", "inputs": ["guess", "other"]},
        "paper": {"level": "L1", "inputs": ["model", "other"]},
    }
    markup = fl.Ledger(components).certify()._repr_html_()
    assert re.findall(r"border-bottom:([24])px", markup) == ["2", "2", "4", "4"]
    assert "guess ◀ weakest link" in BeautifulSoup(markup, "html.parser").get_text()
