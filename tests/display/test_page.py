import json
import pickle
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from sklearn.dummy import DummyClassifier

import fineness_lab as fl
from fineness_lab.cli import main
from tests.display import gallery


def read(path):
    soup = BeautifulSoup(Path(path).read_text("utf-8"), "html.parser")
    assert not soup.select("script, link, iframe, object, [href]")
    assert all(tag["src"].startswith("data:image/png") for tag in soup.select("[src]"))
    assert "url(" not in str(soup)
    return soup


def test_a_comparison_page_holds_its_verdict_plots_and_record_and_no_path(project):
    c = gallery.comparison()
    swap = c.swap(max_quality_drop=0.2)
    fl.reproduce(c.record)
    page = read(fl.export_html("latest"))
    for words in (c.headline, swap.sentence, "✓ REPRODUCED", f"reproduce {c.record.run_id}"):
        assert words in page.get_text()
    assert len(page.select("img")) == 4
    assert str(project) not in str(page)


def test_the_command_exports_a_backtest_and_overwrites_only_when_told(capsys):
    b = gallery.backtest()
    Path("run.html").write_text("mine")
    assert main(["export", b.record.run_id, "-o", "run.html"]) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert Path("run.html").read_text() == "mine"
    assert main(["export", "latest", "-o", "run.html", "--overwrite"]) == 0
    assert str(b.pnl_per_trade) in read("run.html").get_text()
    assert main(["export", "nothing"]) == main(["export", "latest", "-o", "results"]) == 2


def test_a_bare_record_and_any_other_result_have_a_page():
    record = gallery.comparison(name="../up").record
    Path("sent.json").write_text(json.dumps(record.to_dict()))
    path = fl.export_html("sent.json")
    assert path.parent == Path()
    assert "a|b.accuracy" in read(path).get_text()
    assert "DISAGREES" in read(fl.export_html(fl.Estimate(1, 0.1).agrees_with(2))).get_text()
    with pytest.raises(fl.InputError, match="got a list"):
        fl.export_html([])


def test_exporting_a_run_loads_none_of_its_models(monkeypatch):
    class Own(DummyClassifier):
        pass

    fl.compare("wine", models={"own": Own(), "plain": DummyClassifier()}, cv="holdout", jobs=1)
    loaded = []
    monkeypatch.setattr(pickle, "loads", loaded.append)
    monkeypatch.setattr("cloudpickle.loads", loaded.append)
    assert "own" in read(fl.export_html("latest")).get_text()
    assert not loaded
