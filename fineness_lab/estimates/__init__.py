"""Numbers with measured error bars, and the verdicts that compare them."""

from fineness_lab.estimates.curves import Estimates
from fineness_lab.estimates.estimate import Estimate
from fineness_lab.estimates.joint import effective_tests
from fineness_lab.estimates.sequential import run_until
from fineness_lab.estimates.units import Units
from fineness_lab.estimates.verdicts import Decision, Verdict, judge, overall

__all__ = [
    "Decision",
    "Estimate",
    "Estimates",
    "Units",
    "Verdict",
    "effective_tests",
    "judge",
    "overall",
    "run_until",
]
