import io
import subprocess
import sys
from contextlib import chdir

import matplotlib as mpl
import mistune
import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure
from matplotlib.text import Text

import fineness_lab as fl
from fineness_lab.displayable import Plottable
from tests.display import gallery


@pytest.fixture(scope="module", params=gallery.NAMES)
def shown(request, tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("gallery")):
        named, unnamed = gallery.results(request.param)
        c, b = named["comparison"], named["backtest"]
        named["comparison explorer"] = fl.explore(c)
        named["runs explorer"] = fl.explore()
        unnamed |= {"band explorer": fl.explore(named["estimate"], 0), "explorer": fl.explore(b)}
    return request.param, named, unnamed


def markup_of(result):
    bundle = getattr(result, "_repr_mimebundle_", None)
    return bundle()["text/html"] if bundle else result._repr_html_()


def drawn_texts(figure):
    """What each label reads once drawn. Text that would be typeset as maths is left out."""
    read = (t._preprocess_math(t.get_text()) for t in figure.findobj(Text) if t.get_visible())
    return [text for text, is_maths in read if not is_maths]


def test_names_appear_as_typed_in_every_display(shown):
    name, named, _ = shown
    for what, result in named.items():
        assert name in BeautifulSoup(markup_of(result), "html.parser").get_text(), what


def test_no_display_needs_a_trusted_notebook_or_lets_mathjax_in(shown):
    _, named, unnamed = shown
    for what, result in (named | unnamed).items():
        soup = BeautifulSoup(markup := markup_of(result), "html.parser")
        assert not soup.find_all(["b", "script", "svg"]), what
        assert not soup.style or soup.find(class_="dataframe"), what
        assert "var(" not in markup, what
        assert all(text.find_parent(class_="mathjax_ignore") for text in soup.strings), what
        assert " at 0x" not in repr(result), what


def test_names_appear_as_typed_in_every_plot_on_the_callers_axes(shown):
    name, named, _ = shown
    settings = dict(mpl.rcParams)
    for what, result in named.items():
        if isinstance(result, Plottable):
            figure = Figure()
            ours, theirs = figure.subplots(2)
            assert result.plot(ax=ours) is figure
            assert ours.has_data()
            assert not theirs.has_data()
            figure.savefig(io.BytesIO(), format="raw", dpi=20)
            nameless = what in ("backtest", "verdict")
            assert nameless or any(name in text for text in drawn_texts(figure)), what
    for what in ("comparison explorer", "runs explorer"):
        assert any(name in text for text in drawn_texts(named[what]._picture.figure))
    assert dict(mpl.rcParams) == settings


def test_names_appear_as_typed_in_the_report_and_the_page(shown):
    name, named, _ = shown
    c = named["comparison"]
    render = mistune.create_markdown(escape=False, plugins=["table", "math", "strikethrough"])
    for page in (render(c.report().read_text("utf-8")), fl.export_html(c).read_text("utf-8")):
        soup = BeautifulSoup(page, "html.parser")
        assert set(gallery.NAMES) <= {cell.get_text() for cell in soup.find_all("td")}
        assert name in soup.h1.get_text()
        assert not soup.select("b, .math")


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("crowded")):
        return gallery.crowded()


def test_a_comparison_of_eight_models_and_ten_classes_is_under_100_kb(crowded):
    c = crowded
    for result in (c, c.swap(), c.calibration(per_class=True), c.slices(), c.disagreements()):
        assert len(result._repr_html_().encode()) < 100_000


def test_crowded_plots_keep_their_text_on_the_page_and_room_for_the_data(crowded):
    c = crowded
    analyses = (c.calibration(), c.calibration(per_class=True), c.slices(), c.slices(*c.models[:2]))
    for result in (c, c.swap(), c.disagreements(), *analyses):
        figure = result.plot()
        figure.png()
        drawn, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
        assert min(drawn.x0, drawn.y0, width - drawn.x1, height - drawn.y1) >= 0, figure
        assert figure.axes[0].get_position().width * width > 3, figure


def test_the_swap_plot_draws_each_interval_whatever_its_verdict(crowded):
    swap = crowded.swap()
    judged = [check for check in swap.checks if check.decision is not None]
    assert {check.verdict for check in judged} == {"PASS", "FAIL", "INCONCLUSIVE"}
    bars = swap.plot().axes[0].collections[0].get_segments()
    for check, bar in zip(judged, bars, strict=True):
        assert bar[:, 0] * check.limit == pytest.approx([check.decision.low, check.decision.high])


def test_nothing_loads_pyplot():
    script = (
        "import sys, fineness_lab as fl; e = fl.Estimate.from_samples([1, 4, 2] * 9);"
        "c = fl.compare_predictions([0, 1] * 9, {'a': [0.2, 0.7] * 9, 'b': [0.6, 0.9] * 9});"
        "fl.explore(e, 2), fl.explore(c), fl.explore(), fl.export_html(c);"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
