"""The kinds of control, and how each takes a value that was typed and not dragged."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import ipywidgets as widgets
import numpy as np
import traitlets

from fineness_lab.errors import InputError, require_choice

_LABEL, _LOG_STEPS, _MOST_STEPS = "150px", 120, 2000
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([, _]\d{3})+(\.\d*)?")


def _layout() -> dict[str, str]:
    return {"width": "auto", "flex": "1 1 340px", "max_width": "420px", "margin": "0 8px 2px 0"}


def _look(label: str) -> dict[str, Any]:
    return {"description": label, "style": {"description_width": _LABEL}, "layout": _layout()}


class Number(widgets.HBox):
    """A slider, and a box to type in. Its `value` stays in Python, since a browser would round it.

    The slider only picks one of the `marks`, which stretch to reach any value that is given.
    `words` may be typed too, each for a value that is no number; an empty box is the first one.
    """

    value = traitlets.Any()
    disabled = traitlets.Bool()
    unit = ""

    def __init__(
        self, label: str, value: Any, marks: Iterable[float], words: Mapping[str, Any], rest: float
    ) -> None:
        """While the value is a word, the handle rests at `rest`."""
        self.marks, self.words, self._rest = sorted(set(marks)), dict(words), rest
        self.refused: Callable[[str], object] = lambda text: None
        self._following = False
        look = _look(label) | {"layout": {"flex": "1 1 0", "width": "auto", "margin": "0"}}
        self._slider = widgets.IntSlider(readout=False, **look)
        narrow = {"width": "76px", "flex": "none", "margin": "0"}
        self._box = widgets.Text(continuous_update=False, layout=narrow)
        super().__init__([self._slider, self._box], layout=_layout())
        self.add_class("fl-number")
        self._slider.observe(self._dragged, "value")
        self._box.observe(self._typed, "value")
        self.value = value
        self._follow()

    def read(self, name: str, value: Any) -> Any:
        """The number or the word that `value` stands for."""
        given = value.strip().removesuffix(self.unit) if isinstance(value, str) else value
        for word, meaning in self.words.items():
            if given is meaning or (isinstance(given, str) and given in (word, meaning, "")):
                return meaning
        if isinstance(given, str) and _THOUSANDS.fullmatch(given):
            given = re.sub("[, _]", "", given)
        try:
            number = math.nan if isinstance(given, bool) else float(given)
        except (TypeError, ValueError):
            number = math.nan
        if not math.isfinite(number):
            words = "".join(f", or {word!r}" for word in self.words)
            raise InputError(f"{name} must be a number such as 0.05{words}; got {value!r}.")
        return number

    def reach(self, number: float) -> None:
        """Let the slider go this far."""
        if self._stretch(number):
            self._follow()

    def _stretch(self, to: float) -> bool:
        if self.marks[0] <= to <= self.marks[-1]:
            return False
        edge = self.marks[0] if to < self.marks[0] else self.marks[-1]
        more = [float(f"{x:.3g}") for x in np.linspace(edge, to, 20)[1:-1]]
        self.marks = sorted({*self.marks, *more, to})
        return True

    @traitlets.observe("value", "disabled")
    def _follow(self, change: object = None) -> None:
        word = next((word for word, meaning in self.words.items() if meaning == self.value), None)
        at = self._rest if word is not None else self.value
        self._stretch(at)
        self._following = True
        self._slider.max = max(len(self.marks) - 1, 1)
        self._slider.value = int(np.abs(np.subtract(self.marks, at)).argmin())
        self._box.value = word if word is not None else exact(at)
        self._slider.disabled = self._box.disabled = self.disabled
        self._following = False

    def _dragged(self, change: Any) -> None:
        if not self._following:
            self.value = self.marks[min(change.new, len(self.marks) - 1)]

    def _typed(self, change: Any) -> None:
        if not self._following:
            try:
                self.value = self.read(self._slider.description, change.new)
            except InputError as error:
                self.refused(str(error))
            self._follow()


def exact(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


def slider(
    label: str,
    value: Any,
    low: float,
    high: float,
    step: float,
    words: Mapping[str, Any] | None = None,
    rest: float | None = None,
) -> Number:
    count = min(max(round((high - low) / step), 1), _MOST_STEPS)
    marks = (float(f"{x:.10g}") for x in np.linspace(low, high, count + 1).round(14))
    return Number(label, value, marks, words or {}, low if rest is None else rest)


def log_slider(
    label: str, value: Any, low: float, high: float, words: Mapping[str, Any] | None = None
) -> Number:
    inner = (float(f"{x:.2g}") for x in np.geomspace(low, high, _LOG_STEPS))
    return Number(
        label, value, [low, *(x for x in inner if low < x < high), high], words or {}, low
    )


def choice(label: str, options: Iterable[tuple[str, Any]], value: Any) -> Any:
    return widgets.Dropdown(options=list(options), value=value, **_look(label))


def offer(menu: Any, options: list[tuple[str, Any]]) -> None:
    """Other options. The choice stays, if it is among them."""
    value = menu.value
    menu.options = options
    menu.index = next((n for n, (_, x) in enumerate(options) if x == value), 0 if options else None)


def switch(label: str, value: bool) -> Any:
    return widgets.Checkbox(value, **_look(label))


def text(label: str, hint: str = "") -> Any:
    return widgets.Text(placeholder=hint, **_look(label))


def button(label: str, tooltip: str, action: Callable[[], None]) -> Any:
    made = widgets.Button(description=label, tooltip=tooltip, layout={"width": "auto"})
    made.on_click(lambda _: action())
    return made


def row(items: Iterable[Any]) -> Any:
    return widgets.Box(list(items), layout={"flex_flow": "row wrap"})


def state(control: Any) -> dict[str, Any]:
    """What `put` may change."""
    return {key: getattr(control, key) for key in ("marks", "value") if hasattr(control, key)}


def put(name: str, control: Any, value: Any) -> None:
    """Take a value as it is, or say why not."""
    if control.disabled and value != control.value:
        raise InputError(f"{name} cannot be moved here. {control.tooltip}")
    if isinstance(control, widgets.Dropdown):
        require_choice(name, value, [option for _, option in control.options])
    elif hasattr(control, "read"):
        value = control.read(name, value)
    elif not isinstance(value, type(control.value)):
        raise InputError(f"{name} must be a {type(control.value).__name__}; got {value!r}.")
    control.value = value


def disable(control: Any, why: str) -> None:
    control.disabled, control.tooltip = True, why
