"""What an explorer leaves in the notebook: ordinary outputs, which follow each move.

A widget dies with its kernel, and JupyterLab then shows only an error in its place. So the card and
the picture are outputs of their own. While the widget lives it hides them, and then they hide it.
"""

import base64
import os
from typing import Any

from IPython.display import display

from fineness_lab.displayable import is_watched

_OUTPUT, _LIVE = ".jp-OutputArea-child", ".fl-live:not(.jupyter-widgets-disconnected)"
_STYLE = (
    f"<style>{_OUTPUT}:has(.fl-still):has(+ * + * {_LIVE}),"
    f"{_OUTPUT}:has(.fl-still) + :has(+ * {_LIVE}),"
    f"{_OUTPUT}:has(.fl-still) + * + :not(:has({_LIVE})){{display:none}}</style>"
)
_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


class Still:
    """`show` puts the outputs below a cell, and `follow` keeps them up to date."""

    def __init__(self) -> None:
        self._id = os.urandom(8).hex()
        self._shown: list[dict[str, str]] = []

    def show(self, text: str, card: str, picture: bytes, widget: Any) -> None:
        # A test of a notebook compares each cell's outputs as they first were.
        outputs, watched = _outputs(text, card, picture), is_watched()
        self._shown = outputs if watched else []
        for place, output in enumerate(outputs):
            display(output, raw=True, display_id=f"{self._id}-{place}" if watched else None)
        view = widget._repr_mimebundle_()[_WIDGET_VIEW]
        display({_WIDGET_VIEW: view, "text/plain": "Run this cell for the controls."}, raw=True)

    def follow(self, text: str, card: str, picture: bytes) -> None:
        for place, output in enumerate(_outputs(text, card, picture) if self._shown else ()):
            if output != self._shown[place]:
                self._shown[place] = output
                display(output, raw=True, display_id=f"{self._id}-{place}", update=True)


def _outputs(text: str, card: str, picture: bytes) -> list[dict[str, str]]:
    return [
        {"text/html": f'<div class="fl-still">{_STYLE}{card}</div>', "text/plain": text},
        {"image/png": base64.b64encode(picture).decode(), "text/plain": "<Figure>"},
    ]
