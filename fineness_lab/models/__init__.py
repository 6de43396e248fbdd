"""One adapter for every learner, and tuning."""

from fineness_lab.models.features import Encoder, Features
from fineness_lab.models.fitting import Fitted, Refused, fit_model
from fineness_lab.models.spec import CONTROL_LEARNER, Model, resolve_models

__all__ = [
    "CONTROL_LEARNER",
    "Encoder",
    "Features",
    "Fitted",
    "Model",
    "Refused",
    "fit_model",
    "resolve_models",
]
