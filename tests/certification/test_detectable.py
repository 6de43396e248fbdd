import math
from types import SimpleNamespace

import numpy as np
import pytest
from bs4 import BeautifulSoup
from scipy import stats

import fineness_lab as fl

BLACK_SCHOLES = 10.4506  # a call at the money: spot 100, rate 5%, volatility 20%, one year


def add_pricer(name, draws):
    """A Monte Carlo pricer whose discount has the wrong sign, so that it is 10.5% too high."""
    box = SimpleNamespace(strike=100)

    @fl.check(name=name, provenance="independent")
    def priced(rng):
        final = 100 * np.exp(0.03 + 0.2 * rng.normal(size=draws))
        payoff = math.exp(0.05) * np.maximum(final - box.strike, 0)
        return fl.Estimate.from_samples(payoff).agrees_with(BLACK_SCHOLES, "4se")

    fl.mutation(name)(lambda patch: patch.replace(box, "strike", 50))


def add_check(name, body, **options):
    box = SimpleNamespace(shift=0.0)
    fl.check(name=name, provenance="independent", **options)(lambda: body(box.shift))
    fl.mutation(name)(lambda patch: patch.replace(box, "shift", 1e6))


def near(reference, se):
    return lambda shift: fl.Estimate(reference + shift, se).agrees_with(reference, "4se")


def test_a_noisy_check_shows_what_it_cannot_see_beside_every_level():
    add_pricer("price", draws=200)
    components = {
        "pricer": {"level": "L2", "evidence": "price"},
        "paper": {"level": "L2", "inputs": "pricer"},
    }
    verified, report = fl.Ledger(components).certify(), fl.report(fl.run_all())
    found = verified["paper"].detectable
    assert verified.green and 4 < found.error < 8 and found.check == "price"

    figure = f"{found.error:.2g} in 10.45"
    assert [figure in line for line in repr(verified).splitlines()[1:3]] == [True, True]
    assert figure in report
    for card, count in ((verified, 4), (report, 1)):
        assert BeautifulSoup(card._repr_html_(), "html.parser").get_text().count(figure) == count


def test_an_error_of_the_detectable_size_is_found_four_times_in_five():
    add_check("c", near(10, 0.5))
    size = fl.run_check("c").detectable.error
    assert stats.norm.sf(4 - size / 0.5) == pytest.approx(0.8)


@pytest.mark.parametrize("precision", [0.5, "5%"])
def test_a_demanded_precision_leaves_the_wrong_pricer_no_measured_level(precision):
    add_pricer("few", draws=200)
    add_pricer("many", draws=40_000)
    levels = [
        fl.Ledger([fl.Component("a", "L2", evidence=name, precision=precision)]).certify()["a"]
        for name in ("few", "many")
    ]
    assert [(s.effective, s.bound_by) for s in levels] == [("L1", "precision"), ("L0", "evidence")]
    assert "in 10.45" in levels[0].reason


CHECKS = {
    "sharp": near(10, 0.01),  # sees 0.048
    "coarse": near(10, 1),  # sees 4.8
    "large": near(10_000, 1),  # sees 4.8 too, which is a small share
    "zero": near(0, 0.01),
    "both": lambda shift: near(10, 1)(shift) and near(10, 0.01)(shift),
    "margin": lambda shift: fl.Estimate(shift, 0.01).equivalent_to(0, margin=0.2),
    "one side": lambda shift: fl.judge(fl.Estimate(shift, 0.001), at_most=0.01),
    "bool": lambda shift: shift == 0,
    "audit": lambda shift: fl.audit_error_bar(lambda: fl.Estimate(np.random.normal(), 1 + shift)),
}


@pytest.mark.parametrize(
    ("own", "upstream", "precision", "level"),
    [
        (["sharp"], [], 0.05, "L2"),
        (["sharp"], [], 0.04, "L1"),
        (["sharp", "coarse"], [], 0.1, "L1"),
        (["both"], [], 0.1, "L1"),
        (["sharp", "bool"], [], 0.1, "L2"),
        (["bool"], [], 0.1, "L1"),
        (["one side"], [], 0.1, "L1"),
        (["margin"], [], 0.2, "L2"),
        (["margin"], [], 0.1, "L1"),
        (["zero"], [], 0.1, "L2"),
        (["zero"], [], "50%", "L1"),
        (["audit"], [], 100, "L1"),
        (["sharp"], ["audit"], 0.1, "L2"),
        ([], ["sharp"], "1%", "L2"),
        (["sharp"], ["coarse"], "1%", "L1"),
        (["sharp"], ["large"], "1%", "L2"),
        (["sharp"], ["large"], 0.1, "L1"),
        (["sharp"], ["bool"], 0.1, "L1"),
    ],
)
def test_a_precision_is_held_against_every_check_beneath(own, upstream, precision, level):
    for name in (*own, *upstream):
        add_check(name, CHECKS[name], exact=name == "bool")
    inputs = [fl.Component(name, "L2", evidence=name) for name in upstream]
    top = fl.Component("top", "L2", inputs, own, precision=precision)
    verified = fl.Ledger([*inputs, top]).certify()
    assert (verified["top"].effective, verified.green) == (level, level == "L2")
