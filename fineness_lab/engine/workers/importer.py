"""Import the user's modules in a worker: anew for each job, and in the caller's state."""

import gc
import os
import sys
import weakref
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from types import CodeType, ModuleType

from fineness_lab import usercode
from fineness_lab.engine.workers import state


class Importer:
    """A finder for `sys.meta_path`, which stands just before Python's search of `sys.path`."""

    def __init__(
        self, ask: Callable[[state.Request], list[state.Variable]], restart: Callable[[], None]
    ) -> None:
        self.modules: dict[str, state.Module] = {}
        self._ask, self._restart = ask, restart
        self._loaders: weakref.WeakSet[_Loader] = weakref.WeakSet()
        self._sources: dict[str, bytes] = {}
        self._earlier: set[str] = set()
        self._importing: list[ModuleType] = []
        self._compiled_code = False
        # This also lets `usercode` do its own first imports before they would pass through here.
        self._own = set(usercode.user_modules())

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        # The caller's source serves a Dask worker that does not have the file.
        if sent := self.modules.get(name):
            loader = _Loader(name, sent.file, self, sent.source)
        elif (spec := PathFinder.find_spec(name, path)) is None:
            holds_modules = any(known.startswith(f"{name}.") for known in self.modules)
            return ModuleSpec(name, None, is_package=True) if holds_modules else None
        elif type(spec.loader) is SourceFileLoader and usercode.is_user_file(spec.loader.path):
            file = spec.loader.path
            loader = _Loader(name, file, self, spec.loader.get_data(file))
        else:
            return spec
        self._loaders.add(loader)
        self._sources[loader.path] = loader.source
        return spec_from_file_location(name, loader.path, loader=loader)

    def execute(self, module: ModuleType, code: CodeType) -> None:
        outermost = not self._importing
        self._importing.append(module)
        try:
            exec(code, vars(module))
            # Once more at the end, for values that refer to a module that was only half loaded.
            for loaded in [module, *self._importing[1:]] if outermost else [module]:
                if sent := self.modules.get(loaded.__name__):
                    state.restore(loaded, sent.variables, self._ask)
        except Exception:
            # Some modules can be imported only once in a process.
            if code.co_filename in self._earlier:
                self._restart()
            raise
        finally:
            if outermost:
                self._importing.clear()

    def forget(self) -> None:
        """Drop the user's modules, and with them their variables and caches."""
        self.modules, self._earlier = {}, set(self._sources)
        for name in usercode.user_modules().keys() - self._own:
            self._compiled_code |= not str(sys.modules.pop(name).__file__).endswith(".py")
            # A namespace package has no file, and would hand out its old submodule.
            while "." in name and (name := name.rpartition(".")[0]) in sys.modules:
                if getattr(sys.modules[name], "__file__", None) is None:
                    del sys.modules[name]
        if self._loaders:
            gc.collect()

    def is_clean(self) -> bool:
        """Whether nothing is left of the modules that were forgotten.

        A library may still hold one of their functions, which holds its module's loader. And a
        module that was edited since may have changed a library's settings as it loaded.
        """
        for file, source in self._sources.items():
            if os.path.isfile(file):
                with open(file, "rb") as stream:
                    if stream.read() != source:
                        return False
        return not (self._loaders or self._compiled_code)


class _Loader(SourceFileLoader):
    def __init__(self, name: str, file: str, importer: Importer, source: bytes) -> None:
        super().__init__(name, file)
        self.importer, self.source = importer, source

    __eq__, __hash__ = object.__eq__, object.__hash__

    def exec_module(self, module: ModuleType) -> None:
        self.importer.execute(module, usercode.compiled(self.source, self.path))
