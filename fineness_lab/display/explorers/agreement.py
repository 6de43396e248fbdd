"""Two estimates, their difference and its band."""

import math
from dataclasses import replace
from functools import cache, lru_cache, partial
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from fineness_lab.display import figures, html
from fineness_lab.display.estimates import decision_sentence, verdict_sentence, verdict_word
from fineness_lab.display.explorers import controls
from fineness_lab.display.explorers.explorer import Explorer, View
from fineness_lab.display.explorers.naming import Names
from fineness_lab.display.explorers.picture import Picture
from fineness_lab.display.palette import BLUE, GREY, PURPLE, colour_of
from fineness_lab.errors import InputError, require_number
from fineness_lab.estimates import Decision, Estimate, Verdict, running
from fineness_lab.estimates.digits import interval_text

_HISTORY_SHOWN = 45
_ERRORS_SHOWN = 14


class AgreementExplorer(Explorer):
    """`result` is the Verdict."""

    def __init__(self, e: Estimate, other: Any, names: Names) -> None:
        if not issubclass(type(other), Estimate | Real):
            raise InputError("An estimate is explored against another, or against a number.")
        whole = e.agrees_with(other).difference
        if math.isnan(whole.value):
            raise InputError(f"There is no difference to explore: {whole.method}.")
        self._sides: tuple[Estimate, Any] = e, other
        self._can_pair = whole.paired and isinstance(other, Estimate)
        counts = [running.count_of_draws(side) for side in self._sides]
        # To cut only one of two paired estimates would part them.
        self._most = min(counts) and max(counts) if self._can_pair else max(counts)
        self._fewest = max(running.fewest_draws(side) for side in self._sides)
        if self._fewest >= self._most:
            self._fewest = self._most = 0
        self._unit = whole.se or abs(whole.value) or 1.0
        most = self._most or whole.n or 1
        least, widest = (
            float(f"{x:.1g}") for x in (self._unit / 2, max(500 * self._unit, 4 * abs(whole.value)))
        )
        named = {
            "band": controls.slider("Band, in errors", 2.0, 0.5, 6.0, 0.1),
            "draws": controls.log_slider("Draws", most, self._fewest or most, most),
            "margin": controls.log_slider(
                "Equivalence margin", None, least, widest, {"none": None}
            ),
            "paired": controls.switch("Paired", self._can_pair),
            "anytime": controls.switch("Allow for every look", False),
        }
        if not whole.n:
            controls.disable(named["anytime"], "These estimates do not know their number of draws.")
        if not self._most:
            controls.disable(named["draws"], "Only a plain mean of ordered draws can be cut short.")
            named["draws"].layout.display = None if whole.n else "none"
        if not self._can_pair:
            controls.disable(named["paired"], "These estimates share no draws or rows.")
        named["band"].unit = "se"
        super().__init__(named, names)
        self._add_save_button()
        self._cut = lru_cache(1)(lambda n: [running.cut(side, n) for side in (e, other)])
        self._courses = cache(partial(running.running, e, other, self._fewest, most))
        self._picture = Picture(300)
        (ax,) = self._picture.figure.axes
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)) if self._most else NullLocator())
        ax.xaxis.set_minor_locator(NullLocator())
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))

    @property
    def setting(self) -> dict[str, Any]:
        setting = super().setting
        return setting | {"draws": round(setting["draws"])}

    @property
    def equivalence(self) -> Decision:
        """Whether the difference is shown to lie within the margin."""
        if self.setting["margin"] is None:
            raise InputError("No margin was chosen. Give one, as in explorer.set(margin=0.05).")
        return self._equivalence(self._take())

    @property
    def false_alarm_rate(self) -> float:
        """The chance that two estimates of one value fall outside the band, at one look.

        With `anytime`, it bounds the chance that they do so at any look.
        """
        return self._false_alarms(self._take())

    @property
    def code(self) -> str:
        a, b = self._operands()
        return f"{a}.agrees_with({b}, tol={self._tol!r}{self._anytime})"

    @property
    def _anytime(self) -> str:
        return ", anytime=True" * self.setting["anytime"]

    @property
    def _tol(self) -> str:
        return f"{controls.exact(self.setting['band'])}se"

    @property
    def _draws(self) -> int | None:
        """None for all of them."""
        return n if (n := self.setting["draws"]) < self._most else None

    @property
    def _parted(self) -> bool:
        """Samples of unequal length do not pair, and must not start to when they are cut."""
        if self._can_pair:
            return not self.setting["paired"]
        return bool(self._draws) and all(map(running.count_of_draws, self._sides))

    def _operands(self) -> tuple[str, str]:
        other, n = self._sides[1], self._draws
        number = None if isinstance(other, Estimate) else repr(float(other))
        names = self._names.result, number or self._names.other
        a, b = (
            f"{name}.first({n})" if n and running.count_of_draws(side) > n else name
            for name, side in zip(names, self._sides, strict=True)
        )
        return a, f"{b}.unpaired()" if self._parted else b

    def _present(self) -> Any:
        return self._cut(self._draws) if self._draws else self._sides

    def _take(self) -> Verdict:
        a, b = self._present()
        b = b.unpaired() if self._parted else b
        return a.agrees_with(b, self._tol, anytime=self.setting["anytime"])

    def _equivalence(self, verdict: Verdict) -> Decision:
        return verdict.a.equivalent_to(
            verdict.b, self.setting["margin"], anytime=self.setting["anytime"]
        )

    def _false_alarms(self, verdict: Verdict) -> float:
        a, b = self._present()
        ignored = self._can_pair and self._parted
        return running.false_alarm_rate(verdict, (a - b).se if ignored else None)

    def _pasted(self) -> str:
        if self.setting["margin"] is None:
            return self.code
        a, b = self._operands()
        equivalence = f"{a}.equivalent_to({b}, margin={self.setting['margin']!r}{self._anytime})"
        return f"display({self.code})\n{equivalence}"

    def _render(self) -> View:
        require_number("band", self.setting["band"], *running.BAND_WIDTHS[[0, -1]])
        if self._most:
            require_number("draws", self.controls["draws"].value, self._fewest, self._most)
        v, margin = self._take(), self.setting["margin"]
        decision, word = None if margin is None else self._equivalence(v), verdict_word(v)
        alarms = self._false_alarms(v)
        alarms_text = f"{100 * alarms:.2g}%" if alarms >= 1e-5 else "below 0.001%"
        if self.setting["anytime"]:
            alarms_text = f"{'at most ' * (alarms >= 1e-5)}{alarms_text} over all looks"
        band = f"band {interval_text(v.band[0], v.band[1], v.se_diff)}"
        point = html.interval_bar(v.residual, v.residual, v.residual, allowed=v.band, outcome=word)
        rows = [html.flow(html.strong("Agreement"), html.badge(word), point, band)]
        judged: list[object] = [
            "Not judged. Set the margin to the largest difference that is harmless."
        ]
        if decision is not None:
            # Here more draws go to both sides, so neither's error stays as it is.
            both_grow = all(map(running.count_of_draws, self._sides))
            decision = replace(decision, fixed_se=0.0) if both_grow else decision
            judged = [
                html.badge(decision.outcome),
                html.decision_bar(decision),
                decision_sentence(decision),
            ]
        rows.append(html.flow(html.strong("Equivalence"), *judged))
        rates = html.line(
            *("False alarms when the two are equal: ", html.strong(alarms_text), ". "),
            *("Detectable error: ", html.strong(f"{v.detectable:.2g}"), "."),
        )
        title = f"{v.a} against {v.b}: difference {v.difference}, {'' if v.paired else 'un'}paired"
        card = html.card(title, verdict_sentence(v), *rows, rates, outcome=word)
        equivalence = "No margin was chosen." if decision is None else repr(decision)
        text = f"{v!r}\n{equivalence}\nFalse alarms: {alarms_text}"
        return View(text, card, self._draw(v, word))

    def _draw(self, v: Verdict, word: str) -> bytes:
        setting, (ax,) = self.setting, self._picture.cleared()
        n, x = setting["draws"], np.array([1.0, 100.0])
        edges = np.c_[v.band, v.band]
        if self._most:
            course = self._courses(setting["anytime"])[v.paired]
            earlier = course.counts < n
            x = np.r_[course.counts[earlier], n]
            edges = np.c_[course.band(setting["band"])[:, earlier], v.band]
        span = (max(x[0] / 1.05, n / _HISTORY_SHOWN), n * 1.1) if self._most else (x[0], x[-1])
        # The scale follows the draws alone, so that the band is seen to move against it.
        error = self._unit * math.sqrt(self._most / n if self._most else 1)
        reach = max(_ERRORS_SHOWN * error, 1.3 * abs(v.residual), 1.1 * max(map(abs, v.band)))
        what = "the running difference" if self._most else "the difference"
        figures.canvas(ax, f"{word}: {what} and its band")
        ax.set(xlabel="Draws" if self._most else "", xlim=span)
        ax.set(ylabel="Difference", ylim=(-reach, reach))
        name = f"band of {setting['band']:g} standard errors"
        name += ", for every look" * setting["anytime"]
        figures.band(ax, x, edges[0], edges[1], GREY, name)
        ax.axhline(0, color=GREY, linewidth=0.8)
        if (margin := setting["margin"]) is not None:
            label = f"margin ±{margin:g}{' (off the scale)' if margin > reach else ''}"
            ax.hlines([-margin, margin], *span, PURPLE, "dashed", label=label, linewidth=1.2)
        if self._most:
            path = np.r_[course.residuals[earlier], v.residual]
            ax.plot(x, path, color=BLUE, label="running difference")
        place, marker = n if self._most else 10, "o" if v.passed else "X"
        ax.plot(place, v.residual, marker, color=colour_of(word), markersize=8, label="now")
        return self._picture.png()
