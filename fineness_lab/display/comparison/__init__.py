"""Displays of a comparison and of its analyses. Importing a module registers its views."""

from fineness_lab.display.comparison import analyses, overview, report, swap  # noqa: F401
