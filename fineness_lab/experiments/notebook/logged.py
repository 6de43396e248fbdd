"""A logged Estimate as text, with the draws that let it pair with one from another run."""

import base64
import io
import json
import math
from contextlib import suppress
from functools import partial
from os import urandom
from typing import Any, SupportsFloat

import numpy as np

from fineness_lab.engine.files import archive_bytes
from fineness_lab.errors import InputError
from fineness_lab.estimates import Estimate, Units
from fineness_lab.estimates.intervals import K95, UNBOUNDED, Bounds
from fineness_lab.estimates.terms import Influence, Opaque, Term
from fineness_lab.estimates.units import Array

# More draws than this are summed into blocks, or left out if they have labels.
_MOST_PLAIN, _BLOCKS, _MOST_LABELLED = 20_000, 2000, 500_000
_QUANTILES = np.sort([0.01, *np.arange(0.25, 8.25, 0.25), K95])
_ARRAYS = ("ids", "groups", "times", "folds")


def facts_of(value: Estimate | SupportsFloat) -> dict[str, Any]:
    if not isinstance(value, Estimate):
        return {"value": value}
    facts = {"value": value.value, "se": value.se}
    for with_draws in (True, False) if math.isfinite(value.value) else ():
        # Labels of an odd type may not survive, and the error must not change.
        with suppress(ValueError, TypeError):
            packed = facts | {"estimate": _packed(value, with_draws)}
            if math.isclose(_unpacked(packed).se, value.se, rel_tol=1e-9):
                return packed
    return facts


def value_of(facts: dict[str, Any]) -> Any:
    """The reverse of `facts_of`. A number that is not finite has become None."""
    if "estimate" in facts:
        return _unpacked(facts)
    measured = facts["value"] is not None and facts.get("se") is not None
    return Estimate(facts["value"], facts["se"]) if measured else facts["value"]


def _packed(estimate: Estimate, with_draws: bool) -> str:
    arrays: dict[str, Array] = {}
    terms = [_smaller(term, with_draws) for term in estimate._terms]
    heads: list[dict[str, Any]] = []
    for number, term in enumerate(terms):
        if isinstance(term, Opaque):
            heads.append(term._replace(token=None)._asdict())
            continue
        units = term.units
        held = {name: getattr(units, name) for name in _ARRAYS} | {"values": term.values}
        arrays |= {f"{number} {k}": _plain_array(x) for k, x in held.items() if x is not None}
        source = units.source if isinstance(units.source, str) else repr(units.source)
        own = {name: getattr(units, name) for name in ("n", "serial", "blocked", "chains")}
        head = {name: getattr(term, name) for name in ("scale", "max_df", "fixed", "heaviest")}
        heads.append(head | {"units": own | {"source": source}, "sample": bool(term.samples)})
    is_whole = all(kept is term for kept, term in zip(terms, estimate._terms, strict=True))
    if estimate.df > 0 and (estimate._interval or estimate._parts or not is_whole):
        arrays["bounds"] = np.array([estimate.bounds(k) for k in _QUANTILES])
    about = [estimate.n, estimate.method, estimate.df > 0, estimate._range, estimate._discrete]
    text = json.dumps([heads, *about], default=np.generic.item)
    arrays["about"] = np.frombuffer(text.encode(), np.uint8)
    return base64.b64encode(archive_bytes(arrays)).decode()


def _smaller(term: Term, with_draws: bool) -> Term:
    if isinstance(term, Opaque):
        return term
    units = term.units
    plain = units.by_position and units.groups is None and units.times is None
    if with_draws and plain and units.n > _MOST_PLAIN and not units.blocked and term.se:
        sums = np.add.reduceat(term.per_unit, np.arange(_BLOCKS) * units.n // _BLOCKS)
        blocks = Influence(sums, Units(_BLOCKS, f"blocks of {units.n} draws"), term.scale)
        return blocks.with_se(term.se, min(term.df, _BLOCKS - 1))
    fits = with_draws and term.values.size <= _MOST_LABELLED
    return term if fits else Opaque.new(term.se, df=term.df)


def _plain_array(values: Any) -> Array:
    array = np.asarray(values)
    return np.array(list(map(str, array))) if array.dtype == object else array


def _unpacked(facts: dict[str, Any]) -> Estimate:
    try:
        arrays = dict(np.load(io.BytesIO(base64.b64decode(facts["estimate"])), allow_pickle=False))
        heads, n, method, has_interval, limits, discrete = json.loads(arrays["about"].tobytes())
    except (KeyError, OSError, EOFError) as error:
        raise InputError(f"A stored Estimate is damaged: {error}") from None
    terms: list[Term] = []
    for number, head in enumerate(heads):
        if "units" not in head:
            terms.append(Opaque(**head | {"token": urandom(12)}))
            continue
        held: dict[str, Any] = {name: arrays.get(f"{number} {name}") for name in _ARRAYS}
        units, values = Units(**head["units"], **held), arrays[f"{number} values"]
        terms.append(term := Influence(values, units, head["scale"], head["max_df"], head["fixed"]))
        term.heaviest = head["heaviest"]
        if head["sample"]:
            term.mark_as_sample(facts["value"])
    estimate = Estimate._of(facts["value"], terms, n, "", method).within(*limits)
    if "bounds" in arrays:
        estimate = estimate.with_interval(partial(_interpolated, arrays["bounds"]))
    if not has_interval and estimate.df > 0:
        estimate = estimate.unbounded(method)
    return estimate._changed(_discrete=discrete)


def _interpolated(bounds: Array, k: float) -> Bounds:
    low, high = (float(np.interp(k, _QUANTILES, ends, right=math.nan)) for ends in bounds.T)
    return UNBOUNDED if math.isnan(low) or math.isnan(high) else (low, high)
