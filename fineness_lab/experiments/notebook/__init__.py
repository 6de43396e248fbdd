"""Run a notebook in a fresh kernel, and keep what it takes to run it again."""
