"""One figure that is redrawn fast: its artists move in place, over axes that are drawn once."""

import io
from collections.abc import Hashable
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.transforms import IdentityTransform
from PIL import Image

from fineness_lab.display import figures

Limits = tuple[float, float]
_WIDTH, _DPI = 840, 100
# Margins in pixels. They are fixed, because fitting a layout costs more than all the drawing.
_LEFT, _RIGHT, _TOP, _BELOW_AXES, _LEGEND_ROW = 76, 18, 26, 44, 19
_LEGEND_COLUMN = 200


class Panel:
    """Axes whose artists are known by key. One that a picture does not name is left out of it."""

    def __init__(self, figure: Figure, left: float, width: float, legend_rows: int) -> None:
        height, bottom = figure.bbox.height, _BELOW_AXES + 8 + legend_rows * _LEGEND_ROW
        size = ((width - _LEFT - _RIGHT) / _WIDTH, (height - _TOP - bottom) / height)
        self.ax = figure.add_axes(((left + _LEFT) / _WIDTH, bottom / height, *size))
        figures.canvas(self.ax, "")
        self.ax.tick_params(labelsize=8)
        self.ax.locator_params(nbins=6)

        def label(x: float, y: float, **style: Any) -> Any:
            return figure.text(x / _WIDTH, y / height, "", animated=True, **style)

        middle = (left + (_LEFT + width - _RIGHT) / 2, (bottom + height - _TOP) / 2)
        self._labels = [
            label(left + _LEFT, height - 18, size=10),
            label(middle[0], bottom - 36, size=9, ha="center"),
            label(left + 8, middle[1], size=9, rotation=90, va="center"),
        ]
        self._columns = int(width // _LEGEND_COLUMN)
        corners = [
            (left + 20 + column * _LEGEND_COLUMN, bottom - _BELOW_AXES - 12 - row * _LEGEND_ROW)
            for column in range(self._columns)
            for row in range(legend_rows)
        ]
        # matplotlib's own legend lays itself out at every draw, which doubles the cost of its text.
        self._legend = [(x, y, label(x + 24, y, size=8, va="center")) for x, y in corners]
        self._artists: dict[Hashable, Any] = {}
        self._shown: list[tuple[Any, str]] = []

    def begin(self, title: str, x_label: str, y_label: str, x: Limits, y: Limits) -> None:
        for label, words in zip(self._labels, (title, x_label, y_label), strict=True):
            label.set_text(figures.literal(words, 24 * self._columns))
        self.ax.set(xlim=x, ylim=y)
        self._shown = []

    def line(self, key: Hashable, points: Any, label: str = "", **style: Any) -> None:
        """`points` is (x, y). A key keeps the style that it was first drawn in."""
        if key not in self._artists:
            self._artists[key] = self.ax.add_artist(Line2D([], [], animated=True, **style))
        self._artists[key].set_data(*points)
        self._shown.append((self._artists[key], label))

    def band(self, key: Hashable, x: Any, edges: Any, label: str, colour: str) -> None:
        low, high = edges
        if key not in self._artists:
            shape = Polygon([(0, 0)], animated=True, facecolor=colour, alpha=0.18, linewidth=0)
            self._artists[key] = self.ax.add_artist(shape)
        self._artists[key].set_xy(np.c_[np.r_[x, x[::-1]], np.r_[low, high[::-1]]])
        self._shown.append((self._artists[key], label))

    def draw(self) -> None:
        for artist in (*(artist for artist, _ in self._shown), *self._labels):
            self.ax.draw_artist(artist)
        entries = ((artist, label) for artist, label in self._shown if label)
        for (artist, label), (x, y, text) in zip(entries, self._legend, strict=False):
            text.set_text(figures.literal(label, 34))
            self.ax.draw_artist(text)
            self.ax.draw_artist(_swatch(artist, x, y))


def _swatch(artist: Any, x: float, y: float) -> Line2D:
    """A sample of a line or a band, placed in pixels."""
    swatch = Line2D([x, x + 9, x + 18], [y] * 3, markevery=[1])
    if isinstance(artist, Polygon):
        swatch.set(color=artist.get_facecolor(), linewidth=7, solid_capstyle="butt")
    else:
        swatch.update_from(artist)
    swatch.set(transform=IdentityTransform(), clip_on=False)
    return swatch


class Stage:
    """`panels` lie side by side, each with `legend_rows` lines of legend below it."""

    def __init__(self, height: int, panels: int = 1, legend_rows: int = 1) -> None:
        figure = Figure((_WIDTH / _DPI, height / _DPI), _DPI, facecolor="white")
        figure.set_layout_engine("none")
        self._canvas = FigureCanvasAgg(figure)
        width = _WIDTH / panels
        self.panels = [Panel(figure, n * width, width, legend_rows) for n in range(panels)]
        self._limits: Any = None
        self._backdrop: Any = None

    def png(self) -> bytes:
        limits = [(panel.ax.get_xlim(), panel.ax.get_ylim()) for panel in self.panels]
        if limits == self._limits:
            self._canvas.restore_region(self._backdrop)
        else:
            self._canvas.draw()
            self._limits = limits
            self._backdrop = self._canvas.copy_from_bbox(self._canvas.figure.bbox)
        for panel in self.panels:
            panel.draw()
        picture, buffer = Image.fromarray(np.asarray(self._canvas.buffer_rgba())), io.BytesIO()
        picture.convert("RGB").save(buffer, "png", compress_level=1)
        return buffer.getvalue()
