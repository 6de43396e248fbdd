"""Compare models: splits, fits, their analysis and the swap verdict."""
