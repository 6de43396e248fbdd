"""Real JupyterLab: run each explorer's cell, move a control, and see the result change."""

import random
import re
import time
from contextlib import chdir

import numpy as np
import pytest

import fineness_lab as fl
from tests.display.browser import CHROMIUM, PATIENCE_S, Lab, command, in_kernel, write_notebook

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
    "exact": """
draws = {"a": x, "b": x + rng.normal(0.05, 0.5, 5000)}
d = {name: fl.Estimate.from_samples(values) for name, values in draws.items()}
exact = fl.explore(d["a"], d["b"], margin=0.098, draws=500, band=1.96)
exact""",
    "comparison": """
p = 1 / (1 + np.exp(-2 * x))
y = rng.random(5000) < p
models = {"<b>x</b>": p, "$x_1$": np.clip(p + 0.1, 0, 1), "a|b": p}
c = fl.compare_predictions(y, models)
swap = fl.explore(c)
swap""",
    "backtest": """
b = fl.backtest(fl.synthetic_panel(markets=600, dates=90), min_edge=0.1, jobs=1)
fl.explore(b)""",
    "runs": "fl.explore()",
    "broken": """
broken = fl.explore(e, 0)
broken._render = lambda: 1 / 0
broken""",
}
# For each axis of a picker: its span in the data, and in pixels.
LIMITS = "np.stack([(q := swap.controls[{!r}].panel).data, q.pixels]).transpose(2, 0, 1).tolist()"
LIVE = "notebooks/live.ipynb"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    expect.set_options(timeout=PATIENCE_S * 1000)
    with Lab(tmp_path_factory.mktemp("lab"), tmp_path_factory.mktemp("home")).running() as lab:
        yield lab


@pytest.fixture(scope="module")
def page(lab):
    write_notebook(lab.folder / LIVE, *CELLS.values())
    page = lab.open(LIVE)
    command(page, "notebook:run-all-cells")
    assert not page.locator("[data-mime-type='application/vnd.jupyter.stderr']").all_inner_texts()
    expect(page.locator(".fl-explorer")).to_have_count(len(CELLS))
    return page


def outputs(page, name):
    return page.locator(".jp-Cell-outputArea").nth(list(CELLS).index(name))


def cell(page, name):
    return outputs(page, name).locator(".fl-explorer")


def control(explorer, label):
    labelled = explorer.page.get_by_text(label, exact=True)
    return explorer.locator(".fl-number, .widget-dropdown, .widget-text", has=labelled)


def drag_to_the_end(explorer, label):
    slider = control(explorer, label)
    slider.locator(".noUi-handle").drag_to(slider.locator("input"), force=True)


def type_in(explorer, label, text):
    box = control(explorer, label).locator("input")
    box.fill(text)
    box.press("Enter")


def picture(explorer):
    """The first one, the attribute that holds its address, and that address."""
    image = explorer.locator("img:visible, image").first
    attribute = "src" if image.evaluate("node => node.tagName") == "IMG" else "href"
    return image, attribute, image.get_attribute(attribute)


def test_a_wider_band_turns_the_verdict(page):
    explorer = cell(page, "agreement")
    expect(explorer).to_contain_text("✗ DISAGREES")
    expect(explorer).not_to_contain_text("PASS")
    expect(outputs(page, "agreement").locator("img:visible")).to_have_count(1)
    image, *before = picture(explorer)
    drag_to_the_end(explorer, "Band, in errors")
    expect(explorer).to_contain_text("✓ AGREES")
    expect(explorer).to_contain_text("tol='6se'")
    expect(image).not_to_have_attribute(*before)


def test_values_stay_as_they_were_given_or_typed(page):
    explorer = cell(page, "exact")
    expect(control(explorer, "Draws").locator("input")).to_have_value("500")
    found = in_kernel(page, "[exact.setting[name] for name in ('margin', 'draws', 'band')]")
    assert found == [0.098, 500, 1.96]
    type_in(explorer, "Draws", "4,000")
    expect(explorer).to_contain_text(
        "d['a'].first(4000).equivalent_to(d['b'].first(4000), margin=0.098)"
    )
    type_in(explorer, "Equivalence margin", "0,05")
    expect(explorer).to_contain_text("must be a number")
    expect(control(explorer, "Equivalence margin").locator("input")).to_have_value("0.098")


def test_another_candidate_turns_the_swap_and_names_stay_text(page):
    explorer = cell(page, "comparison")
    expect(explorer).to_contain_text("✓ PASS Swap <b>x</b> for a|b?")
    image, *before = picture(explorer)
    options = control(explorer, "Candidate").locator("option")
    assert options.all_text_contents() == ["<b>x</b>", "$x_1$", "a|b"]
    control(explorer, "Candidate").locator("select").select_option(index=1)
    expect(explorer).to_contain_text("✗ FAIL Swap <b>x</b> for $x_1$?")
    expect(image).not_to_have_attribute(*before)
    assert not explorer.locator("b, mjx-container").count()


def test_a_drag_in_either_plot_shows_the_rows_behind_it(page):
    explorer = cell(page, "comparison")
    for place, (name, start, end) in enumerate(
        [("stretch", (0.6, 0.5), (0.8, 0.5)), ("region", (0.5, 0.4), (0.7, 0.6))]
    ):
        plot = explorer.locator(".fl-picker").nth(place)
        plot.scroll_into_view_if_needed()
        corner, limits = plot.bounding_box(), in_kernel(page, LIMITS.format(name))
        for at, act in ((start, page.mouse.down), (end, page.mouse.up)):
            x, y = (np.interp(at[n], *limits[n]) for n in range(2))
            page.mouse.move(corner["x"] + x, corner["y"] + corner["height"] - y, steps=3)
            act()
        expect(explorer).to_contain_text(f"{name}=(")
        wanted = [start[0], end[0], start[1], end[1]][: 2 + 2 * place]
        assert in_kernel(page, f"swap.setting[{name!r}]") == pytest.approx(wanted, abs=0.015)
        expect(explorer).to_contain_text(f"{in_kernel(page, 'len(swap.rows)'):,} rows.")
        explorer.get_by_role("button", name="Clear what is picked").click()
        expect(explorer).not_to_contain_text("rows_behind")


def test_the_report_shows_the_verdict_that_was_saved(page):
    explorer = cell(page, "comparison")
    for verdict in ("FAIL", "PASS"):
        explorer.get_by_role("button", name="Save this verdict").click()
        expect(explorer).to_contain_text("Saved: the report shows this verdict.")
        assert f"**{verdict}. " in in_kernel(page, "c.report().read_text()")
        if verdict == "FAIL":
            for label in ("quality drop", "disagreement", "ECE increase"):
                type_in(explorer, f"Max {label}", "0.9")
            expect(explorer).to_contain_text("max_ece_increase=0.9")
            expect(explorer).to_contain_text("Not saved. The saved verdict is FAIL")


def test_costs_turn_the_gate_and_record_nothing(lab, page):
    explorer = cell(page, "backtest")
    expect(explorer).to_contain_text("✓ PASS")
    image, *before = picture(explorer)
    drag_to_the_end(explorer, "Minimum edge")
    expect(explorer).to_contain_text("min_edge=0.6")
    expect(explorer).to_contain_text("settings looked at")
    drag_to_the_end(explorer, "Slippage, basis points")
    drag_to_the_end(explorer, "Fixed slippage")
    expect(explorer).not_to_contain_text("✓ PASS")
    expect(image).not_to_have_attribute(*before)
    assert len(list(lab.folder.glob("results/runs/*/*/record.json"))) == 2


def test_a_run_is_chosen_set_beside_another_and_reproduced(page):
    explorer = cell(page, "runs")
    image, *before = picture(explorer)
    control(explorer, "Run a").locator("select").select_option(index=1)
    expect(image).not_to_have_attribute(*before)
    control(explorer, "Run b").locator("select").select_option(index=1)
    expect(explorer).to_contain_text("Two runs side by side")
    explorer.get_by_role("button", name="Reproduce run a").click()
    expect(explorer).to_contain_text("✓ REPRODUCED")


def test_an_error_in_a_callback_takes_the_place_of_the_verdict(page):
    explorer = cell(page, "broken")
    drag_to_the_end(explorer, "Band, in errors")
    expect(explorer).to_contain_text("ZeroDivisionError")
    expect(explorer).not_to_contain_text("AGREES")


def test_a_cards_command_runs_in_the_terminal_and_the_open_list_shows_new_runs(lab, page):
    explorer = cell(page, "backtest")
    for fee, is_new in (("5000", True), ("300", True), ("5000", False)):
        type_in(explorer, "Fee, basis points", fee)
        expect(explorer).to_contain_text(f"'taker_bps': {fee}.0")
        expect(explorer).to_contain_text("is not recorded" if is_new else "Recorded as run")
        explorer.get_by_role("button", name="Record this setting").click()
        expect(explorer).to_contain_text("Recorded as run")
    expect(cell(page, "runs")).to_contain_text("4 of 4 runs")
    type_in(cell(page, "runs"), "Search", f"taker_bps=5000 {time.gmtime().tm_year}-")
    expect(cell(page, "runs")).to_contain_text("1 of 4 runs")
    line = re.search("fineness-lab reproduce \\w+", in_kernel(page, "c.record._repr_html_()"))[0]
    expect(page.get_by_text("The page was reloaded").locator("visible=true")).to_have_count(0)
    command(page, "docmanager:save")
    other = lab.open(LIVE)
    type_in(cell(other, "exact"), "Draws", "3000")
    expect(cell(other, "exact").get_by_text("The page was reloaded")).to_be_visible()
    command(other, "terminal:create-new")
    other.locator(".xterm-helper-textarea").wait_for(state="attached")
    other.wait_for_function(
        "jupyterapp.shell.currentWidget.content.session.connectionStatus == 'connected'"
    )
    other.locator(".xterm-screen").click()
    other.keyboard.type(f"{line} > said 2>&1; echo $? >> said; mv said done\n", delay=5)
    deadline = time.monotonic() + PATIENCE_S
    while not (lab.folder / "done").exists() and time.monotonic() < deadline:
        time.sleep(0.2)
    assert re.fullmatch("REPRODUCED.*\n0\n", (lab.folder / "done").read_text(), re.DOTALL)
    other.close()


def test_a_runs_notebook_can_be_run_again_and_not_saved_over(lab):
    (lab.folder / "size.txt").write_text("41")
    write_notebook(
        lab.folder / "study.ipynb",
        "import random\nprint(int(open('size.txt').read()) + 1, random.random())",
    )
    with chdir(lab.folder):
        kept = fl.run_notebook("study.ipynb").notebook
    before = kept.read_bytes()
    (lab.folder / "size.txt").write_text("99")
    stored = lab.open(kept.relative_to(lab.folder).as_posix())
    command(stored, "notebook:run-all-cells")
    expect(stored.locator(".jp-OutputArea-output")).to_have_text(f"100 {random.Random(0).random()}")
    assert not stored.evaluate("jupyterapp.commands.isEnabled('docmanager:save')")
    assert kept.read_bytes() == before
    stored.close()


@pytest.mark.parametrize("trusted", [False, True])
def test_a_reopened_notebook_shows_the_last_setting_without_its_kernel(lab, page, trusted):
    type_in(cell(page, "agreement"), "Band, in errors", "4.25")
    expect(outputs(page, "agreement").locator(".fl-still")).to_contain_text("tol='4.25se'")
    command(page, "docmanager:save")
    name, text = f"stored-{trusted}.ipynb", (lab.folder / LIVE).read_text()
    assert "widget-state" not in text
    # A signature is a hash of the content, so the copy must differ from what JupyterLab signed.
    (lab.folder / name).write_text(text.replace("fl.explore()", f"fl.explore()  # {name}"))
    if trusted:
        lab.trust(name)
    stored = lab.open(name, size=(600, 900))
    expect(stored.locator(".jp-OutputArea img:visible")).to_have_count(len(CELLS))
    expect(outputs(stored, "agreement")).to_contain_text("✓ AGREES", use_inner_text=True)
    expect(outputs(stored, "agreement")).to_contain_text("tol='4.25se'", use_inner_text=True)
    expect(outputs(stored, "comparison")).to_contain_text("Swap <b>x</b> for", use_inner_text=True)
    if trusted:
        expect(stored.get_by_text("model not found")).to_have_count(len(CELLS))
    expect(stored.get_by_text("model not found").locator("visible=true")).to_have_count(0)
    too_wide = "cards => cards.filter(card => card.scrollWidth > card.clientWidth + 1).length"
    assert stored.locator(".fl-still > div").evaluate_all(too_wide) == 0
    stored.close()


def test_after_a_restart_dead_controls_give_way_to_the_last_setting(page):
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(cell(page, "agreement")).to_be_hidden()
    expect(outputs(page, "agreement")).to_contain_text("tol='4.25se'", use_inner_text=True)
