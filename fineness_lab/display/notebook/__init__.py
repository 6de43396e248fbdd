"""The card of a notebook's run. Importing this also brings the views of a grid."""

from fineness_lab.display import html
from fineness_lab.display.notebook import grid  # noqa: F401  `grid` registers its views
from fineness_lab.displayable import card_of
from fineness_lab.experiments.notebook.runs import NotebookRun


@card_of.register(NotebookRun)
def notebook_run_html(run: NotebookRun) -> str:
    kept = html.join("It is kept as ", html.code(str(run.notebook))) if run.notebook else None
    sentence = html.join("The notebook ran to its end. ", kept)
    return html.card(run.name, sentence, html.line(html.code(run.summary)), outcome=run.outcome)
