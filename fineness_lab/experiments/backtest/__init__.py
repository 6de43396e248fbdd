"""Walk-forward backtests that cannot see the future."""
