"""The one figure of an explorer, on which each setting is drawn with ordinary matplotlib calls.

A move should answer within a tenth of a second. New axes or a fitted layout would each take a good
part of that, so the axes are kept, and they and their labels have fixed places.
"""

import io
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox
from PIL import Image

from fineness_lab.display.html import shortened
from fineness_lab.display.lab_figure import for_both_themes

# All sizes are in pixels. A wider picture could not be read in a narrow window.
WIDTH = 720
_MOST_KEPT = 24
_LEFT, _RIGHT, _TITLE, _X_AXIS, _LEGEND_ROW, _LETTER = 70, 14, 28, 46, 20, 8


class Picture:
    """`panels` axes side by side, each with room for `legend_rows` lines of legend below it."""

    def __init__(
        self, height: int, panels: int = 1, legend_rows: int = 2, width: int = WIDTH
    ) -> None:
        self.figure = Figure((width / 100, height / 100), 100, facecolor="none")
        self.figure.set_layout_engine("none")
        self._canvas, self._width = FigureCanvasAgg(self.figure), width // panels
        self._legend_rows, self._empty = legend_rows, dict[str, Any]()
        bottom, to_fractions = _X_AXIS + 8 + legend_rows * _LEGEND_ROW, self.figure.transFigure
        for left in range(0, width, self._width):
            box = Bbox([(left + _LEFT, bottom), (left + self._width - _RIGHT, height - _TITLE)])
            ax = self.figure.add_axes(box.transformed(to_fractions.inverted()).bounds)
            ax.tick_params(labelsize=9)
            for axis in (ax.xaxis, ax.yaxis):
                axis.label.set_fontsize(9)
                axis.get_offset_text().set_fontsize(9)
            ax.locator_params(nbins=5)
            # A scale factor such as 1e-5 goes above the ticks, clear of the title.
            ax.yaxis.get_offset_text().set(horizontalalignment="right", x=-4 / box.width)
            ax.xaxis.set_label_coords(0.5, -25 / box.height)
            ax.yaxis.set_label_coords(-53 / box.width, 0.5)

    def cleared(self) -> list[Axes]:
        """The axes, without what the last setting drew."""
        for ax in self.figure.axes:
            for artist in _drawn(ax):
                artist.remove()
            ax.containers.clear()
            ax.relim()
            ax.set_autoscale_on(True)
            ax.set_axis_on()
        return self.figure.axes

    def image(self, plain_ticks: bool = False) -> Image.Image:
        """A panel that has no legend of its own gets one of its labelled artists.

        With `plain_ticks`, which follow from the limits, axes that were drawn before are reused.
        """
        for ax in self.figure.axes:
            title = shortened(ax.get_title("left"), (self._width - _LEFT) // _LETTER)
            ax.set_title(title, loc="left", fontsize=10, y=1, wrap=False)
            if not ax.get_legend() and (count := len(ax.get_legend_handles_labels()[0])):
                ax.legend(ncols=-(-count // self._legend_rows), frameon=False, fontsize=9)
            if legend := ax.get_legend():
                legend.set_loc("upper left")
                legend.set_bbox_to_anchor((-60 / ax.bbox.width, (6 - _X_AXIS) / ax.bbox.height))
        for_both_themes(self.figure)
        self._draw_on_known_axes() if plain_ticks else self._canvas.draw()
        return Image.frombytes("RGBA", self._canvas.get_width_height(), self._canvas.buffer_rgba())

    def _draw_on_known_axes(self) -> None:
        """Ticks and labels take longer to draw than the data."""
        axes = self.figure.axes
        drawn = sorted((artist for ax in axes for artist in _drawn(ax)), key=Artist.get_zorder)
        drawn += [axis.label for ax in axes if ax.axison for axis in (ax.xaxis, ax.yaxis)]
        key = repr([(ax.axis(), ax.axison, ax.get_title("left")) for ax in axes])
        if key not in self._empty:
            for artist in drawn:
                artist.set_visible(False)
            self._canvas.draw()
            self._empty[key] = self._canvas.copy_from_bbox(self.figure.bbox)
        self._canvas.restore_region(self._empty[key])
        self._empty = dict([*self._empty.items()][-_MOST_KEPT:])
        for artist in drawn:
            artist.set_visible(True)
            self.figure.draw_artist(artist)

    def png(self) -> bytes:
        return png_of(self.image())


def _drawn(ax: Axes) -> list[Artist]:
    drawn = (*ax.lines, *ax.collections, *ax.patches, *ax.texts, *ax.child_axes, ax.get_legend())
    return [artist for artist in drawn if artist is not None]


def png_of(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "png", compress_level=1)
    return buffer.getvalue()
