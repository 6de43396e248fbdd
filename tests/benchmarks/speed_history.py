"""The history at 100 and 1,000 runs, and what a backtest's level costs."""

from harness import LAB, Row, command, timed

import fineness_lab as fl


def rows():
    panel = fl.synthetic_panel()
    run = timed(lambda: fl.backtest(panel, out=None))
    b = fl.backtest(panel)
    yield Row("certify() of a backtest", timed(b.certify), "the run", run, ("ratio", 2))
    earlier, made = {}, 1
    for size in (100, 1000):
        for number in range(made, size):
            b.reprice(min_edge=number / 5000)
        made = size
        timings = {
            "`fineness-lab runs`": command([*LAB, "runs"]),
            "fl.runs()": timed(fl.runs),
            "attempts()": timed(b.attempts),
            "load_record('latest')": timed(lambda: fl.load_record("latest")),
            "One more recorded run": timed(lambda: b.reprice(min_edge=0.1)),
        }
        for job, timing in timings.items() if earlier else ():
            yield Row(f"{job}, 1,000 runs", timing, "100 runs", earlier[job], ("ratio", 12))
        earlier = timings
