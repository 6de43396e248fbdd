"""The figure that plots return. It has a module of its own, so that a card loads no matplotlib."""

import io

from matplotlib.figure import Figure


class LabFigure(Figure):
    """Shows itself in a notebook. Its text form is its caption, which holds the key numbers."""

    caption = ""

    def png(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=self.dpi, facecolor="white")
        return buffer.getvalue()

    _repr_png_ = png

    def __repr__(self) -> str:
        return f"<Figure: {self.caption}>"

    __str__ = __repr__
