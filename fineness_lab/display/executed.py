"""The cells that ran, as HTML. Only its text and its pictures are shown, so none of it runs."""

import base64
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from fineness_lab.display import html
from fineness_lab.engine.files import read_json
from fineness_lab.errors import InputError

_MOST_LETTERS = 3000
_COLOURS = re.compile(r"\x1b\[[\d;]*m")


def notebook_html(path: Path) -> html.Html:
    try:
        cells = [cell for cell in read_json(path)["cells"] if cell.get("execution_count")]
        return html.join(*map(_cell, cells))
    except (InputError, KeyError, TypeError) as error:
        return html.caution(f"The notebook cannot be read: {error}")


def _cell(cell: dict[str, Any]) -> html.Html:
    style = "background-color:rgba(128,128,128,0.12);padding:4px 8px;margin:6px 0;line-height:1.3"
    source = html.tag("div", style, html.code("".join(cell["source"])[:_MOST_LETTERS]))
    return html.join(source, *map(_output, cell["outputs"]))


def _output(output: dict[str, Any]) -> html.Html:
    data = output.get("data", {})
    with suppress(KeyError, ValueError):
        return html.line(html.image(base64.b64decode("".join(data["image/png"])), "A plot"))
    error = "ename" in output and f"{output['ename']}: {output['evalue']}"
    text = error or "".join(output.get("text") or data.get("text/plain") or "")
    return html.line(html.code(_COLOURS.sub("", text)[:_MOST_LETTERS]))
