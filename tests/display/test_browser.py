"""Real JupyterLab: run each explorer's cell, move a control, and see the result change."""

import shutil

import pytest

from tests.display.browser import CHROMIUM, PATIENCE_S, Lab, command, write_notebook

expect = pytest.importorskip("playwright.sync_api", reason="playwright is not installed").expect
pytestmark = [
    pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on PATH"),
    pytest.mark.xdist_group("browser"),
]

CELLS = {
    "agreement": """
import numpy as np
import fineness_lab as fl
rng = np.random.default_rng(0)
x = rng.normal(size=5000)
e = fl.Estimate.from_samples(x)
reference = e.value + 3 * e.se
fl.explore(e, reference)""",
    "comparison": """
p = 1 / (1 + np.exp(-2 * x))
models = {"<b>x</b>": p, "$x_1$": np.clip(p + 0.1, 0, 1), "a|b": p}
c = fl.compare_predictions(rng.random(5000) < p, models)
fl.explore(c)""",
    "backtest": """
b = fl.backtest(fl.synthetic_panel(markets=600, dates=90), min_edge=0.1, jobs=1)
fl.explore(b)""",
    "runs": "fl.explore()",
    "broken": """
broken = fl.explore(e, 0)
broken._render = lambda: 1 / 0
broken""",
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    expect.set_options(timeout=PATIENCE_S * 1000)
    with Lab(tmp_path_factory.mktemp("lab"), tmp_path_factory.mktemp("home")).running() as lab:
        yield lab


@pytest.fixture(scope="module")
def page(lab):
    write_notebook(lab.folder / "live.ipynb", *CELLS.values())
    page = lab.open("live.ipynb")
    command(page, "notebook:run-all-cells")
    assert not page.locator("[data-mime-type='application/vnd.jupyter.stderr']").all_inner_texts()
    expect(page.locator(".fl-explorer")).to_have_count(len(CELLS))
    return page


def cell(page, name):
    return page.locator(".jp-Cell-outputArea").nth(list(CELLS).index(name))


def control(explorer, label):
    return explorer.locator(".widget-inline-hbox", has=explorer.page.get_by_text(label, exact=True))


def drag_to_the_end(explorer, label):
    slider = control(explorer, label)
    slider.locator(".noUi-handle").drag_to(slider.locator(".widget-readout"), force=True)


def picture(explorer):
    image = explorer.locator("img:visible")
    expect(image).to_have_count(1)
    return image, image.get_attribute("src")


def test_a_wider_band_turns_the_verdict(page):
    explorer = cell(page, "agreement")
    expect(explorer).to_contain_text("✗ DISAGREES")
    image, before = picture(explorer)
    drag_to_the_end(explorer, "Band, in errors")
    expect(explorer).to_contain_text("✓ AGREES")
    expect(explorer).to_contain_text("tol='6se'")
    expect(image).not_to_have_attribute("src", before)


def test_another_candidate_turns_the_swap_and_names_stay_text(page):
    explorer = cell(page, "comparison")
    expect(explorer).to_contain_text("✓ PASS Swap <b>x</b> for a|b?")
    image, before = picture(explorer)
    options = control(explorer, "Candidate").locator("option")
    assert options.all_text_contents() == ["<b>x</b>", "$x_1$", "a|b"]
    control(explorer, "Candidate").locator("select").select_option(index=1)
    expect(explorer).to_contain_text("✗ FAIL Swap <b>x</b> for $x_1$?")
    expect(image).not_to_have_attribute("src", before)
    assert not explorer.locator("b, mjx-container").count()


def test_costs_turn_the_gate_and_record_nothing(lab, page):
    explorer = cell(page, "backtest")
    expect(explorer).to_contain_text("✓ PASS")
    image, before = picture(explorer)
    drag_to_the_end(explorer, "Minimum edge")
    expect(explorer).to_contain_text("min_edge=0.6")
    expect(explorer).to_contain_text("settings looked at")
    drag_to_the_end(explorer, "Slippage, basis points")
    drag_to_the_end(explorer, "Fixed slippage")
    expect(explorer).not_to_contain_text("✓ PASS")
    expect(image).not_to_have_attribute("src", before)
    assert len(list(lab.folder.glob("results/runs/*/*/record.json"))) == 2


def test_a_run_is_chosen_set_beside_another_and_reproduced(page):
    explorer = cell(page, "runs")
    image, before = picture(explorer)
    control(explorer, "Run a").locator("select").select_option(index=1)
    expect(image).not_to_have_attribute("src", before)
    control(explorer, "Run b").locator("select").select_option(index=1)
    expect(explorer).to_contain_text("Two runs side by side")
    explorer.get_by_role("button", name="Reproduce run a").click()
    expect(explorer).to_contain_text("✓ REPRODUCED")


def test_an_error_in_a_callback_takes_the_place_of_the_verdict(page):
    explorer = cell(page, "broken")
    drag_to_the_end(explorer, "Band, in errors")
    expect(explorer).to_contain_text("ZeroDivisionError")
    expect(explorer).not_to_contain_text("AGREES")


@pytest.mark.parametrize("trusted", [False, True])
def test_a_stored_notebook_shows_each_picture_without_its_kernel(lab, page, trusted):
    command(page, "docmanager:save")
    name = f"stored-{trusted}.ipynb"
    shutil.copy(lab.folder / "live.ipynb", lab.folder / name)
    assert "widget-state" not in (lab.folder / name).read_text()
    # A signature is a hash of the content, so the copy must differ from what JupyterLab signed.
    text = (lab.folder / name).read_text().replace("fl.explore()", f"fl.explore()  # {name}")
    (lab.folder / name).write_text(text)
    if trusted:
        lab.trust(name)
    stored = lab.open(name)
    expect(stored.locator(".jp-OutputArea img:visible")).to_have_count(len(CELLS))
    beside = "model not found" if trusted else "Swap <b>x</b> for a|b?"
    expect(cell(stored, "comparison")).to_contain_text(beside)
    stored.close()
