"""The examples in the docs run, their links lead somewhere, and the published example opens."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import fineness_lab as fl

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M))


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, project):
    (project / "example.py").write_text(examples(page), "utf-8")
    run = subprocess.run([sys.executable, "example.py"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_links_lead_somewhere():
    links = (
        (p, link) for p in PAGES for link in re.findall(r"\]\(([^)#:]+)[)#]", p.read_text("utf-8"))
    )
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_published_example_opens_whole():
    record = fl.load_record("latest", out=ROOT / "results" / "example")
    opened = fl.load_comparison(record).results.recorded_metrics()
    assert all(c.ok for c in fl.compare_metrics(record.metrics, opened))
    assert (record.schema_version, record.name, len(record.metrics)) == (1, "wine", 11)
