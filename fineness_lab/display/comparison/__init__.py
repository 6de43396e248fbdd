"""Displays of a comparison and of its analyses. Importing a module registers its views."""

from fineness_lab.display.comparison import analyses, decisions, overview, report, swap  # noqa: F401
