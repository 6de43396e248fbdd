"""Pictures side by side, in each of which a drag picks a range. bqplot follows the mouse."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import bqplot
import ipywidgets as widgets
import numpy as np
import traitlets
from bqplot.interacts import BrushIntervalSelector, BrushSelector
from matplotlib.transforms import Bbox, BboxTransform
from PIL import Image, ImageDraw

from fineness_lab.display.explorers.picture import Picture, png_of
from fineness_lab.display.palette import PURPLE
from fineness_lab.experiments.comparison.picked import ranges


class Panel(NamedTuple):
    """A drawn picture, the place of its axes in pixels from the lower left, and what they span."""

    image: Image.Image
    pixels: Bbox
    data: Bbox

    @classmethod
    def of(cls, picture: Picture) -> "Panel":
        image, (ax,) = picture.image(plain_ticks=True), picture.figure.axes
        return cls(image, ax.bbox.frozen(), ax.viewLim.frozen())


class Picker(widgets.Box):
    """Shows one panel. `value` is (low, high) on each of the first `axes` axes."""

    value = traitlets.Any()
    disabled = False

    def __init__(self, axes: int, size: tuple[int, int]) -> None:
        self._axes, self._size = axes, size
        self.panel: Panel | None = None
        width, height = size
        x, y = (bqplot.LinearScale(min=0, max=most, allow_padding=False) for most in size)
        self._shown: Image.Image | None = None
        self._mark = bqplot.Image(
            image=widgets.Image(), x=[0, width], y=[0, height], scales={"x": x, "y": y}
        )
        self._brush = (
            BrushSelector(x_scale=x, y_scale=y, color=PURPLE)
            if axes == 2
            else BrushIntervalSelector(scale=x, color=PURPLE)
        )
        figure = bqplot.Figure(
            marks=[self._mark],
            interaction=self._brush,
            fig_margin=dict.fromkeys(("top", "bottom", "left", "right"), 0),
            padding_y=0,
            display_toolbar=False,
            background_style={"fill": "none"},
            layout={"width": f"{width}px", "height": f"{height}px", "margin": "0"},
        )
        super().__init__([figure], layout={"flex": "none", "overflow": "hidden"})
        self.add_class("fl-picker")
        self._brush.observe(self._dragged, ["brushing", "selected"])

    def read(self, name: str, value: object) -> tuple[float, ...] | None:
        return None if value is None else ranges(name, value, self._axes)

    def _dragged(self, change: Any) -> None:
        brush, panel = self._brush, self.panel
        if brush.brushing or brush.selected is None or not len(brush.selected) or panel is None:
            return
        corners = np.reshape(brush.selected, (2, -1))
        if self._axes == 1:
            corners = np.c_[corners, panel.pixels.intervaly]
        # The picture itself then shows the range, and so does the stored one.
        brush.selected = None
        ends = BboxTransform(panel.pixels, panel.data).transform(corners).T
        digits = [2 - math.floor(math.log10(span * 0.9)) for span in np.abs(panel.data.size)]
        rounded = [
            round(float(x), n) + 0.0 for two, n in zip(ends, digits, strict=True) for x in two
        ]
        self.value = self.read("The range", rounded[: 2 * self._axes])

    def show(self, panel: Panel) -> Image.Image:
        """Gives the panel with a frame around what is picked. Later drags are read against it."""
        self.panel, image = panel, self._marked(panel)
        if image is not self._shown:
            # bqplot notices a new widget, but not a new value of the old one.
            self._shown, old = image, self._mark.image
            self._mark.image = widgets.Image(value=png_of(image), layout=old.layout)
            old.close()
        return image

    def _marked(self, panel: Panel) -> Image.Image:
        if self.value is None:
            return panel.image
        corners = np.reshape([*self.value, *panel.data.intervaly][:4], (2, 2))
        corners = np.clip(corners.T, panel.data.min, panel.data.max)
        (left, low), (right, high) = BboxTransform(panel.data, panel.pixels).transform(corners)
        image, top = panel.image.copy(), self._size[1]
        ImageDraw.Draw(image).rectangle((left, top - high, right, top - low), None, PURPLE, 2)
        return image


def side_by_side(images: Sequence[Image.Image]) -> bytes:
    width, height = images[0].size
    whole = Image.new("RGBA", (width * len(images), height))
    for place, image in enumerate(images):
        whole.paste(image, (place * width, 0))
    return png_of(whole)
