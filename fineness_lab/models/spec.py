"""Which learner, with which parameters: what a user names, and what a record keeps."""

import inspect
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib import metadata
from importlib.util import find_spec
from typing import Any

import cloudpickle

from fineness_lab.engine.environment import package_version
from fineness_lab.engine.files import digest, is_secret, sha256
from fineness_lab.errors import InputError, LabError, require_integer, suggestion
from fineness_lab.models.catalogue import ALIASES, CATALOGUE, Learner
from fineness_lab.models.describe import Undescribable, describe, imported, rebuild
from fineness_lab.usercode import user_file


@dataclass(frozen=True, eq=False)
class Model:
    """A built-in name, an import path or an estimator object, with parameters to set on it.

    `tune` is a number of Optuna trials, run inside the training rows. `space` maps a parameter to
    a list of choices, or to (low, high) or (low, high, "log"); built-in models have a default.
    """

    learner: Any
    params: dict[str, Any] = field(default_factory=dict)
    tune: int = 0
    space: dict[str, Any] | None = None

    @classmethod
    def of(cls, value: Any) -> "Model":
        """Check a model as a user gave it, before any fit."""
        if isinstance(value, Mapping):
            if unknown := set(value) - {"learner", "params", "tune", "space"}:
                key = sorted(map(str, unknown))[0]
                raise InputError(
                    f"A model has the keys learner, params, tune and space; got {key!r}."
                )
            value = replace(cls(None), **value)
        model = value if isinstance(value, Model) else cls(value)
        if not isinstance(model.params, Mapping | None):
            raise InputError(f"A model's params must be a mapping; got {model.params!r}.")
        learner = model.learner
        if isinstance(learner, str):
            name = ALIASES.get(learner.lower(), learner.lower())
            learner = name if name in CATALOGUE else learner
        model = replace(model, learner=learner, params=dict(model.params or {}))
        model._check()
        return model

    @property
    def builtin(self) -> Learner | None:
        return CATALOGUE.get(self.learner) if isinstance(self.learner, str) else None

    @property
    def default_name(self) -> str:
        if isinstance(self.learner, str):
            return self.learner.replace(":", ".").rpartition(".")[2]
        return getattr(self.learner, "__name__", type(self.learner).__name__)

    @property
    def modules(self) -> tuple[str, ...]:
        """What a worker may import ahead of the first fit."""
        return (self.builtin.module,) if self.builtin else ("sklearn.base",)

    @property
    def search_space(self) -> dict[str, Any]:
        space = self.space or (self.builtin.space if self.builtin else {})
        return {name: values for name, values in space.items() if name not in self.params}

    def with_params(self, params: Mapping[str, Any]) -> "Model":
        return replace(self, params=self.params | dict(params), tune=0)

    def instance(self) -> Any:
        """A new, unfitted copy of a learner that is not built in."""
        from sklearn.base import clone

        learner = imported(self.learner) if isinstance(self.learner, str) else self.learner
        if not hasattr(learner, "fit") or isinstance(learner, type):
            return learner(**self.params)
        estimator = clone(learner, safe=False)
        return estimator.set_params(**self.params) if self.params else estimator

    @cached_property
    def stored(self) -> tuple[dict[str, Any], bytes | None]:
        """The description for a record, and a pickle if JSON cannot say it all."""
        try:
            return describe({k: getattr(self, k) for k in self.__dataclass_fields__}), None
        except Undescribable:
            data = cloudpickle.dumps(self._without_secrets())
            return {"learner": self.default_name, "pickle": f"models/{sha256(data)[:16]}.pkl"}, data

    @classmethod
    def restore(cls, description: Mapping[str, Any], read: Callable[[str], bytes]) -> "Model":
        """The reverse of `stored`. This runs the record's code, so only a re-run may call it."""
        if "pickle" in description:
            return pickle.loads(read(description["pickle"]))
        return cls.of(rebuild(dict(description)))

    def code_sha256(self) -> str:
        """Changes with the parameters, the user's own code, and the learner's package version."""
        return digest([self.stored[0], *self.code_versions()])

    def code_versions(self) -> list[str]:
        return code_versions(self._modules_named(*self.stored))

    def _modules_named(self, description: Any, data: bytes | None) -> set[str]:
        if self.builtin:
            return set()
        if data is not None:
            import pickletools

            words = (argument for _, argument, _ in pickletools.genops(data))
            return {word for word in words if isinstance(word, str) and word in sys.modules}
        paths = [self.learner] if isinstance(self.learner, str) else []
        return {imported(path).__module__ for path in [*paths, *_import_paths(description)]}

    def _without_secrets(self) -> "Model":
        params = {key: value for key, value in self.params.items() if not is_secret(key)}
        learner = self.learner
        if hasattr(learner, "get_params") and not isinstance(learner, type):
            from sklearn.base import clone

            learner = clone(learner)
            learner.set_params(**{key: None for key in learner.get_params() if is_secret(key)})
        return Model(learner, params, self.tune, self.space)

    def _check(self) -> None:
        require_integer("tune", self.tune)
        if self.builtin:
            package = self.builtin.module.partition(".")[0]
            if find_spec(package) is None:
                raise LabError(
                    f"The model {self.learner!r} is an extra. "
                    f'In your clone of the lab, run: pip install ".[{self.learner}]"'
                )
            if self.params:
                self.builtin.check_params(self.learner, self.params)
        elif isinstance(self.learner, str) and not {".", ":"} & set(self.learner):
            raise InputError(
                f"Unknown model {self.learner!r}. {suggestion(self.learner, CATALOGUE)}"
            )
        else:
            try:
                estimator = self.instance()
            except InputError:
                raise
            except (TypeError, ValueError) as error:
                raise InputError(f"Cannot make the model {self.learner!r}: {error}") from None
            if not hasattr(estimator, "fit"):
                raise InputError(f"The model {self.learner!r} has no fit method.")
        if self.tune and not self.search_space:
            raise InputError(f"Tuning {self.default_name!r} needs a space= of parameters to try.")


# What the controls of a run seek a planted signal with: one tree finds it at once.
CONTROL_LEARNER = Model("weak", {"max_depth": 12})


def resolve_models(models: Any) -> dict[str, Model]:
    """`models` is one model, a list of them, names with commas between, or {name: model}."""
    if isinstance(models, str):
        models = [name.strip() for name in models.split(",")]
    if isinstance(models, Mapping):
        named = [(str(name), Model.of(model)) for name, model in models.items()]
    else:
        checked = map(Model.of, models if isinstance(models, list | tuple) else [models])
        named = [(model.default_name, model) for model in checked]
    names = [name for name, _ in named]
    if not names:
        raise InputError("Name at least one model.")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two models are named {repeated[0]!r}. Use {{name: model}} to name them.")
    return dict(named)


def code_of(models: Iterable[Model]) -> list[str]:
    return sorted({version for model in models for version in model.code_versions()})


def code_versions(modules: set[str]) -> list[str]:
    """Hashes of the user's modules and of those they use, and versions of installed packages."""
    found, pending = {}, sorted(modules - {"__main__"})
    while pending:
        name = pending.pop()
        if name in found or name not in sys.modules:
            continue
        if file := user_file(module := sys.modules[name]):
            found[name] = sha256(file.read_bytes()) if file.is_file() else ""
            homes = map(inspect.getmodule, list(vars(module).values()))
            pending += [home.__name__ for home in homes if home and home.__name__ != "__main__"]
        else:
            found[name] = _installed_version(name.partition(".")[0])
    return [f"{name} {version}" for name, version in sorted(found.items())]


def _installed_version(package: str) -> str:
    if package in sys.stdlib_module_names:
        return ""
    version = getattr(sys.modules.get(package), "__version__", None)
    return str(version or [package_version(name) for name in _distributions().get(package, [])])


_distributions = cache(metadata.packages_distributions)


def _import_paths(description: Any) -> Iterator[str]:
    if isinstance(description, dict):
        yield from (description[key] for key in ("$class", "$import") if key in description)
        description = list(description.values())
    if isinstance(description, list):
        for item in description:
            yield from _import_paths(item)
