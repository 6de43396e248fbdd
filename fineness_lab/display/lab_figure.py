"""The figure that plots return. It has a module of its own, so that a card loads no matplotlib."""

import io

from matplotlib import rcParams
from matplotlib.figure import Figure
from matplotlib.text import Text

from fineness_lab.display.palette import INK


def for_both_themes(figure: Figure) -> None:
    """A picture cannot know its page. So it has no background, and a grey that shows on any."""
    texts = [*figure.texts]
    for ax in (each for parent in figure.axes for each in (parent, *parent.child_axes)):
        ax.patch.set_visible(False)
        ax.spines[:].set_color(INK)
        if ax.yaxis.get_tick_params().get("labelcolor") != INK:
            ax.tick_params(which="both", colors=INK)
        legend = ax.get_legend()
        titles = (child for child in ax.get_children() if isinstance(child, Text))
        texts += [*titles, ax.xaxis.label, ax.yaxis.label, *(legend.texts if legend else ())]
    texts += [text for legend in figure.legends for text in legend.texts]
    for text in texts:
        if text.get_color() in (rcParams["text.color"], rcParams["axes.labelcolor"]):
            text.set_color(INK)


class LabFigure(Figure):
    """Shows itself in a notebook. Its text form is its caption, which holds the key numbers."""

    caption = ""

    def png(self) -> bytes:
        buffer = io.BytesIO()
        for_both_themes(self)
        self.savefig(buffer, format="png", dpi=self.dpi, facecolor="none")
        return buffer.getvalue()

    _repr_png_ = png

    def __repr__(self) -> str:
        return f"<Figure: {self.caption}>"

    __str__ = __repr__
