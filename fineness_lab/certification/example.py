"""A small set of checks, which the certify template runs when it is given none."""

import math

import numpy as np

from fineness_lab.certification.audit import ErrorBarAudit, audit_error_bar
from fineness_lab.certification.patching import Patch
from fineness_lab.certification.registry import check, mutation
from fineness_lab.estimates import Estimate, Verdict

QUADRANTS = 4


def standard_error(share: float, draws: int) -> float:
    return math.sqrt(share * (1 - share) / draws)


def estimate_pi(rng: np.random.Generator, draws: int = 5_000) -> Estimate:
    x, y = rng.random((2, draws))
    share = float(np.mean(x * x + y * y <= 1))
    return QUADRANTS * Estimate(share, standard_error(share, draws), n=draws)


@check(against="math.pi", provenance="independent")
def pi_matches_closed_form(rng: np.random.Generator) -> Verdict:
    return estimate_pi(rng).agrees_with(math.pi, tol="4se")


@mutation(pi_matches_closed_form, describe="count three quadrants")
def three_quadrants(patch: Patch) -> None:
    patch.replace("QUADRANTS", 3)


@check(against="the spread over seeds", provenance="independent")
def error_bar_is_honest(rng: np.random.Generator) -> ErrorBarAudit:
    return audit_error_bar(estimate_pi, seed=rng)


@mutation(error_bar_is_honest, describe="forget the square root")
def no_square_root(patch: Patch) -> None:
    patch.replace("standard_error", lambda share, draws: share * (1 - share) / draws)
