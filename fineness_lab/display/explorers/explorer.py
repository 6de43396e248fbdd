"""What every explorer shares: controls by name, one view for each setting, and errors in sight."""

import base64
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Self

import ipywidgets as widgets
from IPython.display import display

from fineness_lab.display import html
from fineness_lab.display.explorers import controls
from fineness_lab.errors import LabError, require_choice

_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
# JupyterLab shows only an error for a widget whose kernel is gone, whatever else its output holds.
# So the picture is an output of its own, which the widget hides for as long as it is alive.
_HIDE_THE_STILL = (
    "<style>.jp-OutputArea-child:has(+ .jp-OutputArea-child .fl-after-still){display:none}</style>"
)


class View(NamedTuple):
    """`text` holds the key numbers. `above` and `below` are the HTML on each side of `picture`."""

    text: str
    above: str
    picture: bytes
    below: str = ""


class Explorer(ABC):
    """`result` is the present setting as a result object, and `code` is a line that gives it.

    `controls` and `buttons` hold the widgets by name. `error` is what the last move raised.
    """

    view: View

    def __init__(self, named: Mapping[str, Any], lower: Iterable[str] = ()) -> None:
        """The `lower` controls and the buttons lie under the picture, next to what they change."""
        self.controls = dict(named)
        self.buttons: dict[str, Any] = {}
        self.error: Exception | None = None
        self._actions: dict[str, Callable[[], Any]] = {}
        self._holding = False
        self._taken: tuple[str, Any] | None = None
        self._problem, self._above, self._below, self._code = (widgets.HTML() for _ in range(4))
        self._picture = widgets.Image(format="png", layout={"max_width": "100%", "width": "840px"})
        self._button_row = controls.row([])
        lower = list(lower)
        upper = controls.row(item for name, item in named.items() if name not in lower)
        self.widget = widgets.VBox(
            [
                *(upper, self._problem, self._above, self._picture),
                *(controls.row(named[name] for name in lower), self._button_row),
                *(self._below, self._code),
            ],
            layout={"max_width": "860px"},
        ).add_class("fl-explorer")
        style = widgets.HTML(_HIDE_THE_STILL, layout={"display": "none"})
        self._output = widgets.VBox([style, self.widget]).add_class("fl-after-still")
        for control in named.values():
            control.observe(self._moved, "value")

    @abstractmethod
    def _render(self) -> View:
        """The present setting. This writes nothing to disk."""

    @abstractmethod
    def _take(self) -> Any:
        """Do what `code` says."""

    @property
    @abstractmethod
    def code(self) -> str: ...

    @property
    def result(self) -> Any:
        code = self.code
        if self._taken is None or self._taken[0] != code:
            self._taken = code, self._take()
        return self._taken[1]

    @property
    def setting(self) -> dict[str, Any]:
        """The value of each control, without the last digits that a dragged slider leaves."""
        values = {name: control.value for name, control in self.controls.items()}
        return {k: float(f"{x:.12g}") if isinstance(x, float) else x for k, x in values.items()}

    def set(self, **setting: Any) -> Self:
        """Move controls by name, all at once. If that raises, they stay where they were."""
        for name in setting:
            require_choice("control", name, self.controls)
        before = {name: controls.state(control) for name, control in self.controls.items()}
        self._holding = True
        try:
            for name, value in setting.items():
                controls.put(name, self.controls[name], value)
            self._show()
        except BaseException:
            for name, state in before.items():
                for trait, value in state.items():
                    setattr(self.controls[name], trait, value)
            raise
        finally:
            self._holding = False
        return self

    def press(self, name: str) -> Self:
        require_choice("button", name, self.buttons)
        self._actions[name]()
        self._show()
        return self

    def opened(self, setting: Mapping[str, Any]) -> Self:
        try:
            return self.set(**setting)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Let go of the widgets, and so of the figure and all that was cached."""
        waiting = [self._output]
        while waiting:
            widget = waiting.pop()
            waiting += getattr(widget, "children", ())
            waiting += [
                getattr(widget, part) for part in ("layout", "style") if part in widget.keys
            ]
            widget.close()

    def _add_button(self, name: str, label: str, tooltip: str, action: Callable[[], Any]) -> None:
        def clicked() -> None:
            button.disabled, button.description = True, "Working…"
            try:
                self._guarded(lambda: self.press(name))
            finally:
                button.disabled, button.description = False, label

        button = self.buttons[name] = controls.button(label, tooltip, clicked)
        self._actions[name] = action
        self._button_row.children = list(self.buttons.values())

    def _moved(self, change: Any) -> None:
        if not self._holding:
            self._guarded(self._show)

    def _guarded(self, callback: Callable[[], Any]) -> None:
        """ipywidgets would send the error to a log that nobody reads, and leave the old verdict."""
        try:
            callback()
        except Exception as error:
            self.error, expected = error, isinstance(error, LabError)
            trace = html.folded("Traceback", html.code(traceback.format_exc()))
            title = "That cannot be done" if expected else type(error).__name__
            self._problem.value = html.card(title, error, not expected and trace, outcome="ERROR")
            self._above.value = self._below.value = self._code.value = ""
            self._picture.layout.display = "none"

    def _show(self) -> None:
        self.view = view = self._render()
        self.error, self._problem.value = None, ""
        self._above.value, self._below.value = view.above, view.below
        self._picture.value, self._picture.layout.display = view.picture, None
        self._code.value = self._code_html()

    def _code_html(self) -> str:
        return html.card("As code", html.code(self.code))

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        """The line of code is left out of the stored forms, since it may hold a path."""
        return {
            _WIDGET_VIEW: self._output._repr_mimebundle_()[_WIDGET_VIEW],
            "text/plain": repr(self),
            "text/html": self.view.above + self.view.below,
            "image/png": base64.b64encode(self.view.picture).decode(),
        }

    def _ipython_display_(self) -> None:
        bundle = self._repr_mimebundle_()
        display({"image/png": bundle.pop("image/png"), "text/plain": "<Figure>"}, raw=True)
        display(bundle, raw=True)

    def __repr__(self) -> str:
        if self.error is not None:
            return f"<Explorer: {type(self.error).__name__}: {self.error}>"
        return self.view.text
