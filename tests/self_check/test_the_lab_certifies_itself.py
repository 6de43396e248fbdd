from pathlib import Path

import fineness_lab as fl
from fineness_lab.metrics import builtin as metrics

HERE = Path(__file__).parent


def test_the_ledger_is_green_and_covers_every_metric(project):
    run = fl.run_certification(HERE / "lab_checks.py", ledger=HERE / "ledger.yaml")

    assert run.outcome == "PASS", run
    assert run.ledger.level == "L2"
    assert {*metrics.CLASSIFICATION, *metrics.REGRESSION} <= set(run.ledger.standings)
    assert len(run.ledger.checks) == len(run.checks)
