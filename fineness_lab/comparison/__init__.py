"""Compare models: splits, the sweep, its analysis and the swap verdict."""

from fineness_lab.comparison.comparison import Comparison
from fineness_lab.comparison.loading import load_comparison
from fineness_lab.comparison.predictions import compare_predictions
from fineness_lab.comparison.run import compare

__all__ = ["Comparison", "compare", "compare_predictions", "load_comparison"]
