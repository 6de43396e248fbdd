"""The display of what was read."""

from fineness_lab.display import html
from fineness_lab.displayable import card_of
from fineness_lab.tables import Reading


@card_of.register(Reading)
def reading_html(reading: Reading) -> str:
    columns = [
        (name, kind, f"{missing:,}" if missing else "")
        for name, kind, missing in reading.frame().itertuples(index=False)
    ]
    options = ", ".join(f"{name}={value!r}" for name, value in reading.options.items())
    return html.card(
        "What was read",
        reading.summary(),
        *(html.line(html.muted(note)) for note in reading.notes),
        html.folded("Columns", html.table(["Column", "Type", "Missing"], columns, limit=200)),
        options and html.folded("Read options", html.line(html.code(options))),
    )
