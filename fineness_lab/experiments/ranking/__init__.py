"""Rank many models on scores that are already there."""
