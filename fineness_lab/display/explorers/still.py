"""What an explorer leaves in the notebook: ordinary outputs, which follow each move.

A widget dies with its kernel, and JupyterLab then shows only an error in its place. So the card and
the picture are outputs of their own. While the widget lives it hides them, and then they hide it.
"""

import base64
import os

import ipywidgets as widgets
from IPython.display import display

from fineness_lab.display import html
from fineness_lab.displayable import is_watched

_OUTPUT, _LIVE = ".jp-OutputArea-child", ".fl-live:not(.jupyter-widgets-disconnected)"
_STYLE = (
    f"<style>{_OUTPUT}:has(.fl-still):has(+ * + * {_LIVE}),"
    f"{_OUTPUT}:has(.fl-still) + :has(+ * {_LIVE}),"
    f"{_OUTPUT}:has(.fl-still) + * + :not(:has({_LIVE})){{display:none}}</style>"
)
_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
_BEHIND = "The page was reloaded, so the notebook cannot keep this setting. Run the cell again."


class Still:
    """`show` puts the outputs below a cell, and `follow` keeps them up to date.

    A page that was reloaded drops such updates, and tells nobody. So the card and the `warning`
    both bear the number of the move, and the browser shows the warning where they differ.
    """

    def __init__(self) -> None:
        self.warning = widgets.HTML(layout={"margin": "0"})
        self._id, self._move = os.urandom(8).hex(), 0
        self._shown: list[dict[str, str]] = []

    def show(self, text: str, card: str, picture: bytes, widget: widgets.Widget) -> None:
        # A test of a notebook compares each cell's outputs as they first were.
        outputs, watched = self._outputs(text, card, picture), is_watched()
        self._shown = outputs if watched else []
        for place, output in enumerate(outputs):
            display(output, raw=True, display_id=f"{self._id}-{place}" if watched else None)
        view = widget._repr_mimebundle_()[_WIDGET_VIEW]
        display({_WIDGET_VIEW: view, "text/plain": "Run this cell for the controls."}, raw=True)

    def follow(self, text: str, card: str, picture: bytes) -> None:
        if not self._shown or self._outputs(text, card, picture) == self._shown:
            return
        self._move += 1
        for place, output in enumerate(self._outputs(text, card, picture)):
            if output != self._shown[place]:
                self._shown[place] = output
                display(output, raw=True, display_id=f"{self._id}-{place}", update=True)
        behind = f".jp-Cell:has(.fl-still):not(:has(.fl-move-{self._move})) .fl-behind-{self._id}"
        self.warning.value = (
            f"<style>{behind}{{display:block!important}}</style>"
            f'<div class="fl-behind-{self._id}" style="display:none">{html.caution(_BEHIND)}</div>'
        )

    def _outputs(self, text: str, card: str, picture: bytes) -> list[dict[str, str]]:
        # The card arrives first, so it also bears the number that the warning still has.
        classes = f"fl-still fl-move-{self._move} fl-move-{self._move - 1}"
        return [
            {"text/html": f'<div class="{classes}">{_STYLE}{card}</div>', "text/plain": text},
            {"image/png": base64.b64encode(picture).decode(), "text/plain": "<Figure>"},
        ]
