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
    """Controls, a card and a picture of one result. `explore` makes it.

    Attributes
    ----------
    controls, buttons : dict
        The ipywidgets objects by name, for a layout of your own.
    widget : ipywidgets.VBox
        The whole explorer as one widget.
    error : Exception or None
        What the last move raised. The widget shows it in place of the verdict.
    view : View
        The text, the HTML and the PNG picture of the present setting.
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
        self._image = widgets.Image(format="png", layout={"max_width": "100%", "width": "840px"})
        self._button_row = controls.row([])
        lower = list(lower)
        upper = controls.row(item for name, item in named.items() if name not in lower)
        self.widget = widgets.VBox(
            [
                *(upper, self._problem, self._above, self._image),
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
    def code(self) -> str:
        """A line of Python that gives `result`, in the names of your own variables."""

    @property
    def result(self) -> Any:
        """The present setting as a result object.

        That is a Verdict for two estimates, a Swap for a comparison, a Backtest for a backtest,
        and the chosen runs for a list of runs. Taking it does what `code` does: it saves a Swap,
        and records a Backtest as a run.
        """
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
        """Move controls by name, all at once. If that raises, they stay where they were.

        Parameters
        ----------
        **setting
            The new values, under the names in `controls`. `explore` lists them.

        Returns
        -------
        Explorer
            This explorer, so that calls can be chained.

        Examples
        --------
        >>> explorer = fl.explore(fl.Estimate(1.25, 0.1), 1.0)
        >>> explorer.set(band=3, margin=0.5).setting["band"]
        3.0
        """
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
        """Do what a click on a button does.

        Parameters
        ----------
        name : str
            "measure" for a comparison, "record" for a backtest, "reproduce" for runs.

        Returns
        -------
        Explorer
            This explorer, so that calls can be chained.
        """
        require_choice("button", name, self.buttons)
        self._actions[name]()
        self._show()
        return self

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
            self._image.layout.display = "none"

    def _show(self) -> None:
        self.view = view = self._render()
        self.error, self._problem.value = None, ""
        self._above.value, self._below.value = view.above, view.below
        self._image.value, self._image.layout.display = view.picture, None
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
