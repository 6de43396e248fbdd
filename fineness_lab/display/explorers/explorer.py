"""What every explorer shares: controls by name, one view for each setting, and errors in sight."""

import base64
import threading
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

import ipywidgets as widgets

from fineness_lab.display import html
from fineness_lab.display.explorers import controls
from fineness_lab.display.explorers.naming import Names
from fineness_lab.display.explorers.still import Still
from fineness_lab.display.explorers.watching import every_few_seconds, last_changes
from fineness_lab.displayable import is_watched
from fineness_lab.engine.files import sha256, write_atomic
from fineness_lab.engine.store import output_root
from fineness_lab.errors import InputError, LabError, require_choice

# Without this, a wide table would push the sentences of its card out of the window.
_STYLE = "<style>.fl-explorer .widget-html-content{min-width:0}</style>"


class View(NamedTuple):
    """`text` holds the key numbers. `above` and `below` are the HTML on each side of `picture`.

    `picked` lies right under the picture, and shows what was picked in it.
    """

    text: str
    above: str
    picture: bytes
    below: str = ""
    picked: str = ""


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

    def __init__(self, named: Mapping[str, Any], names: Names, lower: Iterable[str] = ()) -> None:
        """The `lower` controls and the buttons lie under the picture, next to what they change."""
        self.controls, self._names = dict(named), names
        self.buttons: dict[str, Any] = {}
        self.error: Exception | None = None
        self._actions: dict[str, Callable[[], Any]] = {}
        self._holding, self._lock, self._still = False, threading.RLock(), Still()
        self._last_shown: dict[str, dict[str, Any]] = {}
        self._seen_on_disk: object = None
        self._page: tuple[str, str] | None = None
        self._problem, self._above, self._below, self._code = (widgets.HTML() for _ in range(4))
        self._picked = widgets.HTML()
        self._image = widgets.Image(format="png", layout={"max_width": "100%", "height": "auto"})
        self._pictures = widgets.Box(
            [self._image], layout={"align_items": "flex-start", "flex_flow": "row wrap"}
        )
        self._button_row = controls.row([])
        lower = list(lower)
        upper = controls.row(item for name, item in named.items() if name not in lower)
        self.widget = widgets.VBox(
            [
                *(
                    upper,
                    self._still.warning,
                    self._problem,
                    self._above,
                    self._pictures,
                    self._picked,
                ),
                *(controls.row(named[name] for name in lower), self._button_row),
                *(self._below, self._code, widgets.HTML(_STYLE, layout={"display": "none"})),
            ],
            layout={"max_width": "860px"},
        )
        self.widget.add_class("fl-explorer").add_class("fl-live")
        for control in named.values():
            control.observe(self._moved, "value")
            if isinstance(control, controls.Number):
                control.refused = self._refuse

    @abstractmethod
    def _render(self) -> View:
        """The present setting. This writes nothing to disk."""

    def _settle(self) -> None:  # noqa: B027
        """Bring the controls into line with one another, before a setting is shown."""

    def _folders(self) -> list[Path]:
        """Those whose changes the view must follow, as when another cell records a run."""
        return []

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
        taken = self._take()
        self._show()
        return taken

    @property
    def setting(self) -> dict[str, Any]:
        """The value of each control, exactly as it was given."""
        return {name: control.value for name, control in self.controls.items()}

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
        before = self._states()
        with self._held():
            try:
                for name, value in setting.items():
                    controls.put(name, self.controls[name], value)
                self._show()
            except BaseException:
                self._restore(before)
                raise
        return self

    def press(self, name: str) -> Self:
        """Do what a click on a button does.

        Parameters
        ----------
        name : str
            "save" keeps the decision; for a backtest that is "record". A comparison also has
            "measure", and the runs have "reproduce".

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
        waiting: list[Any] = [self.widget, self._image]
        while waiting:
            part = waiting.pop()
            if isinstance(part, list | tuple | dict):
                waiting += part.values() if isinstance(part, dict) else part
            elif isinstance(part, widgets.Widget) and part.comm is not None:
                waiting += [getattr(part, key) for key in part.keys]
                part.close()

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
        with self._lock:
            if self._holding:
                return
            self._guarded(self._show)
            # As in `set`, a value that is refused leaves every control as it was.
            if isinstance(refusal := self.error, InputError):
                with self._held():
                    self._restore(self._last_shown)
                self._guarded(self._show)
                self._refuse(str(refusal))

    def _states(self) -> dict[str, dict[str, Any]]:
        return {name: controls.state(control) for name, control in self.controls.items()}

    def _restore(self, states: dict[str, dict[str, Any]]) -> None:
        for name, state in states.items():
            for trait, value in state.items():
                setattr(self.controls[name], trait, value)

    def _guarded(self, callback: Callable[[], Any]) -> None:
        """ipywidgets would send the error to a log that nobody reads, and leave the old verdict."""
        try:
            callback()
        except Exception as error:
            self._complain(error, traceback.format_exc())
        except KeyboardInterrupt as stop:
            self._complain(LabError(f"{str(stop) or 'Interrupted.'} Move a control to go on."), "")

    def _refuse(self, why: str) -> None:
        self._problem.value = html.card("That was not taken", why, outcome="ERROR")

    def _complain(self, error: Exception, trace: str) -> None:
        """No verdict stays in sight beside controls that it does not belong to."""
        self.error, expected = error, isinstance(error, LabError)
        title = "That cannot be done" if expected else type(error).__name__
        details = not expected and html.folded("Traceback", html.code(trace))
        self._problem.value = html.card(title, error, details, outcome="ERROR")
        self._above.value = self._below.value = self._code.value = self._picked.value = ""
        self._pictures.layout.display = "none"

    @contextmanager
    def _held(self) -> Iterator[None]:
        """Controls that are moved in here draw nothing. A kernel may run a move beside a cell."""
        with self._lock:
            before, self._holding = self._holding, True
            try:
                yield
            finally:
                self._holding = before

    def _show(self) -> None:
        with self._held():
            self._settle()
            self._seen_on_disk = last_changes(self._folders())
            self.view = view = self._render()
            self._last_shown = self._states()
            self.error, self._problem.value = None, ""
            self._above.value, self._below.value = view.above, view.below
            self._pictures.layout.display = None
            if self._image in self._pictures.children:
                self._image.value = view.picture
            self._picked.value, self._code.value = view.picked, self._code_html()
            self._still.follow(view.text, self._card(), view.picture)

    def _pasted(self) -> str:
        """Code that shows what the explorer shows."""
        return self.code

    def _code_html(self) -> str:
        code = self._pasted()
        made = " and ".join(self._names.made_in(code))
        note = made and f"No variable held {made}, so explore made it, for this kernel."
        saved = self._page and self._page[0] == code and f"Saved as {self._page[1]}"
        notes = (html.line(html.muted(text)) for text in (note, saved) if text)
        return html.card("As code", html.code(code), *notes)

    def _card(self) -> str:
        return self.view.above + self.view.picked + self.view.below + self._code.value

    def _save_page(self) -> None:
        """For a decision that has no run to be kept beside."""
        view, code, root = self.view, self._pasted(), output_root()
        body = [view.above, html.image(view.picture, "The picture"), view.below]
        page = html.page("Decision", [*body, html.card("As code", html.code(code))])
        path = root / "decisions" / f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{sha256(page)[:6]}.html"
        write_atomic(path, page)
        self._page = code, path.relative_to(root.parent).as_posix()

    def _add_save_button(self) -> None:
        where = "Writes the card, the picture and the code as one page, under results/decisions"
        self._add_button("save", "Save this decision", where, self._save_page)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        picture = base64.b64encode(self.view.picture).decode()
        return {"text/plain": repr(self), "text/html": self._card(), "image/png": picture}

    def _ipython_display_(self) -> None:
        self._still.show(self.view.text, self._card(), self.view.picture, self.widget)
        if is_watched() and self._folders():
            every_few_seconds(self._catch_up)

    def _catch_up(self) -> bool:
        is_open = self.widget.comm is not None
        if is_open and self._seen_on_disk != last_changes(self._folders()):
            self._guarded(self._show)
        return is_open

    def __repr__(self) -> str:
        if self.error is not None:
            return f"<Explorer: {type(self.error).__name__}: {self.error}>"
        return self.view.text
