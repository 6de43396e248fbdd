"""One run of a template: its parameters go in, and a record and an executed notebook come out."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fineness_lab.displayable import Displayable, is_watched
from fineness_lab.engine import store
from fineness_lab.engine.execution import Recording, compute
from fineness_lab.engine.experiment import Assembly, Output
from fineness_lab.engine.lookup import load_record
from fineness_lab.engine.record import ReproducibilityRecord
from fineness_lab.engine.seeds import DEFAULT_SEED, checked_seed
from fineness_lab.errors import InputError, LabError, require_number
from fineness_lab.estimates.digits import metric_text
from fineness_lab.experiments.notebook.experiment import (
    NotebookExperiment,
)
from fineness_lab.experiments.notebook.kernel import Execution
from fineness_lab.experiments.notebook.launch import Launch
from fineness_lab.experiments.notebook.parameters import global_seeds, prepare, with_seed
from fineness_lab.experiments.notebook.stopping import keep_partial, stop_error
from fineness_lab.experiments.notebook.stored import NOTEBOOK_FILE, NotebookConfig
from fineness_lab.experiments.notebook.template import Template, load_template
from fineness_lab.progress import bar as progress_bar

DEFAULT_TIMEOUT = 6 * 3600.0


@dataclass(frozen=True, repr=False)
class NotebookRun(Displayable):
    """A notebook that ran to its end.

    Attributes
    ----------
    name : str
        The notebook's name.
    notebook : Path or None
        The executed copy.
    folders : tuple of Path
        Each run that it recorded. The last one speaks for it, and is its `record`.
    outcome : str or None
        The worst verdict that it reached, if it reached any.
    summary : str
        Its results as text.
    """

    name: str
    notebook: Path | None
    folders: tuple[Path, ...]
    outcome: str | None
    summary: str

    @property
    def record(self) -> ReproducibilityRecord | None:
        return load_record(self.folders[-1]) if self.folders else None

    def __repr__(self) -> str:
        return f"{self.outcome or 'Finished'}: {self.name}\n{self.summary}".strip()


def run_notebook(
    template: str | Path | Template,
    parameters: Mapping[str, Any] | None = None,
    *,
    out: str | Path | None = None,
    seed: int | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: bool = True,
) -> NotebookRun:
    """Execute a built-in template, or any notebook, in a fresh kernel in the working folder.

    Parameters
    ----------
    template : str or Path
        ``"benchmark"``, ``"backtest"``, ``"certify"``, ``"rank"`` or the path of a notebook.
    parameters : dict, optional
        Values for the names in its cell tagged ``parameters``.
    out : str or Path, optional
        The output folder; by default ``results``.
    seed : int, optional
        Seeds the kernel's global generators (0), and is given to a parameter named ``seed``.
    timeout : float
        Seconds for the whole notebook.
    progress : bool
        Show a progress line to a person who is watching.

    Returns
    -------
    NotebookRun
        If the last cell is not reached, `NotebookFailed` is raised.

    Examples
    --------
    >>> fl.run_notebook("certify").outcome
    'PASS'
    """
    template = template if isinstance(template, Template) else load_template(template)
    parameters, out = with_output(template, dict(parameters or {}), out)
    prepared, root = prepare(template, parameters), store.output_root(out)
    timeout = require_number("timeout", timeout, 1e-3)
    if seed is not None:
        prepared = with_seed(prepared, seed := checked_seed(seed))
    if template.built_in and seed and not template.seed_parameter:
        raise InputError(f"{template.name} takes no global seed. Set its own, with -p seeds.")
    config, launch = NotebookConfig.describing(prepared, root), Launch(root, None, timeout)
    experiment = NotebookExperiment(config, prepared, global_seeds(seed or DEFAULT_SEED), launch)
    only_reads = template.built_in and template.name == "reproduce"
    recording = None if only_reads else Recording(experiment, root)
    with recording or nullcontext(), _progress(template.name, progress) as experiment.watch:
        outputs = compute(experiment)
    assembly = experiment.assemble(outputs)
    execution, notebook = assembly.result, assembly.notebooks[NOTEBOOK_FILE]
    if execution.stopped:
        nothing_to_see = only_reads and any(f["expected"] for f in execution.of("failure"))
        kept = None if nothing_to_see else keep_partial(root, template.name, notebook)
        raise stop_error(execution, prepared, kept, timeout)
    return _finish(experiment, outputs, assembly, recording)


def with_output(
    template: Template, parameters: dict[str, Any], out: str | Path | None
) -> tuple[dict[str, Any], str | Path]:
    """A notebook with the parameter `out = "results"` writes where its run is kept."""
    if template.defaults.get("out") != store.DEFAULT_OUT:
        return parameters, out or store.DEFAULT_OUT
    if out is None:
        return parameters, str(parameters.get("out", store.DEFAULT_OUT))
    if store.output_root(str(parameters.get("out", out))) != store.output_root(out):
        raise InputError(f"Two output folders are named: {out} and {parameters['out']}.")
    return parameters | {"out": str(out)}, out


def _finish(
    experiment: NotebookExperiment,
    outputs: Mapping[str, Output],
    assembly: Assembly[Execution],
    recording: Recording | None,
) -> NotebookRun:
    execution, prepared = assembly.result, experiment.prepared
    notebook = assembly.notebooks[NOTEBOOK_FILE]
    folders = [Path(run["folder"]) for run in execution.of("run")]
    reproductions = execution.of("reproduction")
    places = [folder / NOTEBOOK_FILE for folder in folders]
    for place in places:
        store.keep_notebook(place, notebook)
    for evidence in filter(None, (r["evidence"] for r in reproductions)):
        with suppress(LabError):
            store.keep_notebook(place := Path(evidence).with_suffix(".ipynb"), notebook)
            places.append(place)
    lines = [facts["text"] for facts in (*execution.of("summary"), *reproductions)]
    if prepared.template.built_in and not lines:
        lines = _results(execution)[:1]
    # The library's own records serve, unless the notebook has numbers of its own.
    if recording and (execution.of("metric") or not (folders or reproductions)):
        record = recording.commit(outputs, assembly)
        folders.append(Path(str(record.folder)))
        places.append(folders[-1] / NOTEBOOK_FILE)
        logged = [f"{n}: {metric_text(v, record.errors.get(n))}" for n, v in record.metrics.items()]
        lines += logged or ["No call to fl.log_metrics, so there is nothing to reproduce."]
    outcome = outputs["cells"].facts["outcome"]
    kept = places[-1] if places else None
    summary = prepared.censored("\n".join(lines))
    return NotebookRun(prepared.template.name, kept, tuple(folders), outcome, summary)


def _results(execution: Execution) -> list[str]:
    """The text form of each value that a cell ended on."""
    outputs = (o for cell in execution.notebook["cells"] for o in cell.get("outputs", []))
    return [o["data"]["text/plain"] for o in outputs if o["output_type"] == "execute_result"]


@contextmanager
def _progress(name: str, wanted: bool) -> Iterator[Any]:
    """One line that follows the cells, and the worker pool's tasks within them."""
    if not (wanted and is_watched()):
        yield lambda execution: None
        return
    layout = "{desc} {bar} cell {n_fmt} of {total_fmt}, {elapsed}{postfix}"
    with progress_bar(desc=name, total=1, bar_format=layout) as bar:

        def watch(execution: Execution) -> None:
            last = execution.events[-1] if execution.events else {}
            busy = last.get("event") == "progress" and last["done"] < last["total"]
            bar.total, bar.n = len(execution.notebook["cells"]), execution.cell + 1
            bar.set_postfix_str("{label} {done}/{total}".format(**last) if busy else "")

        yield watch
