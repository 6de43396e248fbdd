"""A curve against its reference, with a band to move."""

from typing import Any

from fineness_lab.display.estimates import curve_verdict_html, curve_verdict_plot
from fineness_lab.display.explorers import controls
from fineness_lab.display.explorers.explorer import Explorer, View
from fineness_lab.display.explorers.naming import Names
from fineness_lab.display.explorers.picture import Picture
from fineness_lab.errors import InputError, require_number
from fineness_lab.estimates.curves import CurveVerdict, Estimates


class CurveExplorer(Explorer):
    """`result` is the Verdict on the whole curve."""

    def __init__(self, curve: Estimates, reference: Any, names: Names) -> None:
        if reference is None:
            raise InputError("A curve is explored against a reference: explore(curve, reference).")
        curve.agrees_with(reference)  # A reference that does not fit is refused before any widget.
        self._curve, self._reference = curve, reference
        band = controls.slider("Band, in errors", 2.0, 0.5, 6.0, 0.1)
        band.unit = "se"
        super().__init__(
            {"band": band, "anytime": controls.switch("Allow for every look", False)}, names
        )
        self._add_save_button()
        self._picture = Picture(300)

    @property
    def code(self) -> str:
        """A line of Python that gives `result`."""
        curve, reference = self._names.result, self._names.other
        anytime = ", anytime=True" * self.setting["anytime"]
        return f"{curve}.agrees_with({reference}, tol={self._tol!r}{anytime})"

    @property
    def _tol(self) -> str:
        return controls.exact(require_number("band", self.setting["band"], 0.01, 100)) + "se"

    def _take(self) -> CurveVerdict:
        return self._curve.agrees_with(self._reference, self._tol, anytime=self.setting["anytime"])

    def _render(self) -> View:
        verdict, (ax,) = self._take(), self._picture.cleared()
        curve_verdict_plot(verdict, ax)
        return View(repr(verdict), curve_verdict_html(verdict), self._picture.png())
