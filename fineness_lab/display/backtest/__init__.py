"""Displays of a backtest. Importing a module registers its views."""

from fineness_lab.display.backtest import card, plots  # noqa: F401
