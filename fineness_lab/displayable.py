"""The one way up from a result object to the display layer."""

from importlib import import_module
from typing import Any, ClassVar


class Displayable:
    """With `_view = "module.name"`, `display/module.py` supplies `name_html` and `name_plot`."""

    _view: ClassVar[str]

    def _display(self, form: str, *args: Any, **kwargs: Any) -> Any:
        module, name = self._view.rsplit(".", 1)
        render = getattr(import_module(f"fineness_lab.display.{module}"), f"{name}_{form}")
        return render(self, *args, **kwargs)

    def _repr_html_(self) -> str:
        return self._display("html")


class Plottable(Displayable):
    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw on `ax`, or on a new figure that pyplot does not hold. Returns the figure."""
        return self._display("plot", ax, **options)
