"""Checks that have been seen to fail, and the ledger of what they support."""
