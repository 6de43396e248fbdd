"""The one kind of metric: what it reads, which way is better, and how a drop is measured."""

import math
from dataclasses import KW_ONLY, dataclass

from fineness_lab.errors import InputError, require_choice, require_number
from fineness_lab.metrics import functions

# What a metric may read, and what a model must give for that.
INPUTS = {
    "prediction": ("values", "decisions", "scores", "probabilities"),
    "score": ("scores", "probabilities"),
    "probability": ("probabilities",),
}


@dataclass(frozen=True, eq=False, repr=False)
class Metric:
    """Your own metric, which works wherever the name of a built-in one does.

    Its error bar comes from balanced half-samples of the rows, groups or dates, at the price of
    about 32 calls on all the rows. So it must be a mean, a share or a quantile, and not a total.

    Parameters
    ----------
    function : callable
        `function(truth, predicted)` gives a number. Both are arrays, with labels as you wrote them.
        Where rows have weights, it must take `sample_weight`. A `make_scorer` serves too.
    higher_is_better : bool, optional
        Needed to rank, swap, tune or choose a threshold. A scorer says it itself.
    on : {"prediction", "score", "probability"}, optional
        What `predicted` holds: the model's decisions or values; its probabilities, or else its
        decision function; or its probabilities only. With two classes, the last two are the
        positive class's column. By default "prediction", unless the second parameter's name holds
        "score" or "prob".
    name : str, optional
        Shown in tables and kept in records. By default the function's name.
    bounds : (float, float), optional
        The values that the metric can take. No interval leaves them.
    relative : bool, default True
        Whether a swap measures a drop as a share of the incumbent's value, or as a difference.
    threshold : float or "best", optional
        Decide for the positive class where its score is at least this, in place of `predict`.
        With "best", each row is decided at the threshold that is best on other rows.
    positive : label, optional
        The class that the metric is about, where it is not the comparison's. Of more than two, it
        is set against the rest, which share one other label.

    Examples
    --------
    >>> import numpy as np
    >>> def worst_tenth(truth, predicted):
    ...     return np.quantile(np.abs(truth - predicted), 0.9)
    >>> rng = np.random.default_rng(0)
    >>> y = rng.normal(size=1000)
    >>> c = fl.compare_predictions(y, {"m": y + rng.normal(size=1000)}, out=None)
    >>> low, high = c.metric("m", fl.Metric(worst_tenth, higher_is_better=False)).ci()
    >>> low < 1.645 < high
    True
    """

    function: functions.Function
    higher_is_better: bool | None = None
    on: str = ""
    _: KW_ONLY
    name: str = ""
    bounds: tuple[float, float] = (-math.inf, math.inf)
    relative: bool = True
    threshold: float | str | None = None
    positive: object = None

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"A Metric needs a function or a scorer; got {self.function!r}.")
        # To inspect a function is slow, and a built-in metric is copied very often.
        is_plain = hasattr(self.function, "task") and self.name and self.on
        stated = () if is_plain else functions.describe(self.function)
        if self.higher_is_better and stated[2:] == (False,):
            raise InputError(
                "The lab shows this scorer as a positive error, so lower is better. "
                "Leave out higher_is_better: a scorer says it itself."
            )
        for field, value in zip(("name", "on", "higher_is_better"), stated, strict=False):
            if getattr(self, field) in (None, ""):
                object.__setattr__(self, field, value)
        require_choice("input on=", self.on, INPUTS)
        require_choice("higher_is_better", self.higher_is_better, (True, False, None))
        if self.threshold not in (None, "best"):
            object.__setattr__(self, "threshold", require_number("threshold", self.threshold))
        if self.threshold is not None and self.on != "prediction":
            raise InputError(f"{self.name} takes no threshold, as it reads the {self.on} itself.")

    def __str__(self) -> str:
        about = "" if self.positive is None else f"[{self.positive}]"
        return f"{self.name}{about}{'' if self.threshold is None else f'@{self.threshold}'}"

    def __repr__(self) -> str:
        better = {True: ", higher is better", False: ", lower is better", None: ""}
        return f"<Metric {self}{better[self.higher_is_better]}>"

    @property
    def sign(self) -> int:
        """1 where higher is better, and -1 where lower is."""
        if self.higher_is_better is None:
            raise InputError(
                f"It is not known whether a higher {self.name} is better. "
                "Say so with fl.Metric(function, higher_is_better=...)."
            )
        return 1 if self.higher_is_better else -1
