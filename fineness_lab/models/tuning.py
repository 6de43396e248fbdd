"""A seeded, pruned Optuna search, for any caller that can score parameters in stages."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from fineness_lab.errors import InputError, LabError


@dataclass(frozen=True)
class Search:
    """`trials` lists each trial's parameters, last loss and state, as provenance."""

    best_params: dict[str, Any]
    trials: list[dict[str, Any]]


def search(
    space: Mapping[str, Any],
    losses: Callable[[dict[str, Any]], Iterator[float]],
    trials: int,
    seed: int,
) -> Search:
    """Minimise the last value that `losses(params)` yields; the earlier ones allow pruning.

    Trials run one at a time, as a seeded study repeats only then.
    """
    import optuna

    def objective(trial: optuna.Trial) -> float:
        params = {name: _suggest(trial, name, values) for name, values in space.items()}
        for stage, loss in enumerate(losses(params)):
            trial.report(loss, stage)
            if trial.should_prune():
                raise optuna.TrialPruned
        return loss

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=max(3, trials // 3)),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
        )
        study.optimize(objective, n_trials=trials)
    finally:
        optuna.logging.set_verbosity(verbosity)
    history = [
        {"params": trial.params, "loss": trial.value, "state": trial.state.name.lower()}
        for trial in study.trials
    ]
    if not any(trial["state"] == "complete" for trial in history):
        raise LabError("No tuning trial gave a score.")
    return Search(study.best_params, history)


def _suggest(trial: Any, name: str, values: Any) -> Any:
    match values:
        case {"low": low, "high": high, **rest} if rest.keys() <= {"log"}:
            return _suggest(trial, name, (low, high, "log") if rest.get("log") else (low, high))
        case [int() as low, int() as high, "log"]:
            return trial.suggest_int(name, low, high, log=True)
        case [low, high, "log"]:
            return trial.suggest_float(name, low, high, log=True)
        case list():
            return trial.suggest_categorical(name, values)
        case (int() as low, int() as high):
            return trial.suggest_int(name, low, high)
        case (low, high):
            return trial.suggest_float(name, low, high)
    raise InputError(
        f"The space of {name!r} must be a list of choices, (low, high) or {{low: 1, high: 9}}; "
        f"got {values!r}."
    )
