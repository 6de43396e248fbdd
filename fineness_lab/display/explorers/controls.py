"""The kinds of control, and how each takes a value that was typed and not dragged."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import ipywidgets as widgets

from fineness_lab.errors import InputError, require_choice, require_number


def _look(label: str) -> dict[str, Any]:
    layout = {"width": "auto", "flex": "0 1 410px", "min_width": "0", "margin": "0 8px 2px 0"}
    return {"description": label, "style": {"description_width": "150px"}, "layout": layout}


def slider(label: str, value: float, low: float, high: float, step: float) -> Any:
    """The range stretches to hold a value that lies outside it."""
    limits = {"min": min(low, value), "max": max(high, value), "step": step}
    return widgets.FloatSlider(value, **limits, readout_format=".4", **_look(label))


def log_slider(label: str, value: float, low: float, high: float, readout: str) -> Any:
    start, end = math.log10(low), math.log10(high)
    limits = {"min": start, "max": end, "step": (end - start) / 120 or 1}
    return widgets.FloatLogSlider(value, **limits, readout_format=readout, **_look(label))


def choice(label: str, options: Iterable[tuple[str, Any]], value: Any) -> Any:
    return widgets.Dropdown(options=list(options), value=value, **_look(label))


def switch(label: str, value: bool) -> Any:
    return widgets.Checkbox(value, **_look(label))


def text(label: str) -> Any:
    return widgets.Text(**_look(label))


def button(label: str, tooltip: str, action: Callable[[], None]) -> Any:
    made = widgets.Button(description=label, tooltip=tooltip, layout={"width": "auto"})
    made.on_click(lambda _: action())
    return made


def row(items: Iterable[Any]) -> Any:
    return widgets.Box(list(items), layout={"flex_flow": "row wrap"})


def state(control: Any) -> dict[str, Any]:
    """What `put` may change."""
    return {key: getattr(control, key) for key in ("value", "min", "max") if control.has_trait(key)}


def put(name: str, control: Any, value: Any) -> None:
    """A widget would clip a value in silence. This takes it as it is, or says why not."""
    if control.disabled and value != control.value:
        raise InputError(f"{name} cannot be moved here. {control.tooltip}")
    if isinstance(control, widgets.Dropdown):
        require_choice(name, value, [option for _, option in control.options])
    elif isinstance(control, widgets.FloatSlider | widgets.FloatLogSlider):
        on_log_scale = isinstance(control, widgets.FloatLogSlider)
        value = require_number(name, value, 1e-300 if on_log_scale else -1e300, 1e300)
        place = math.log10(value) if on_log_scale else value
        if not control.min <= place <= control.max:
            control.min, control.max = min(control.min, place), max(control.max, place)
    elif not isinstance(value, type(control.value)):
        raise InputError(f"{name} must be a {type(control.value).__name__}; got {value!r}.")
    control.value = value


def disable(control: Any, why: str) -> None:
    control.disabled, control.tooltip = True, why
