"""Checks, a ledger and mutants as one recorded run."""
