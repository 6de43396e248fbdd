"""The probe for groups and order that a random split ignores; docs/probe.md has the method."""

from fineness_lab.trust.structure.results import Finding, Probe
from fineness_lab.trust.structure.sample import planted, sample_rows
from fineness_lab.trust.structure.search import probe
from fineness_lab.trust.structure.signs import names_groups

__all__ = ["Finding", "Probe", "names_groups", "planted", "probe", "sample_rows"]
