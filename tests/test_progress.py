"""What a person sees of a run that is interrupted, and of an error."""

import re

import pytest

import fineness_lab as fl
from fineness_lab.engine.cache import Cache


def test_an_interrupt_says_what_was_kept_and_the_next_bar_counts_on(project, monkeypatch, capsys):
    put, stored = Cache.put, []

    def put_three(*arguments):
        if len(stored) == 3:
            raise KeyboardInterrupt
        stored.append(put(*arguments))
        return stored[-1]

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) as caught:
        patch.setattr(Cache, "put", put_three)
        fl.compare("wine", models="dummy", cv="5x1", jobs=1)
    (line,) = caught.value._render_traceback_()
    total = re.search(r"3 of (\d) kept", line)[1]
    monkeypatch.setattr("fineness_lab.progress.is_watched", lambda: True)
    fl.compare("wine", models="dummy", cv="5x1", jobs=1)
    first = capsys.readouterr().err.strip().split("\r")[0]
    assert "3 kept" in first
    assert f"3/{total}" in first


def test_a_notebook_shows_an_error_with_the_users_line_and_none_of_the_labs():
    with pytest.raises(fl.InputError) as caught:
        fl.explore([1, 2], [3, 4])
    line, message = caught.value._render_traceback_()
    assert line.endswith("fl.explore([1, 2], [3, 4])")
    assert "Estimate.from_samples" in message
