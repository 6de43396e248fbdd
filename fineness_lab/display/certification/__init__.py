"""Displays of checks, ledgers and mutants. Importing a module registers its views."""

from fineness_lab.display.certification import checks, ledger, mutants  # noqa: F401
