import io
import logging
from types import SimpleNamespace

import pytest

from recsys_core.card import Progress
from tasks import progress
from tasks.display import showing


@pytest.mark.parametrize("terminal", [True, False])
def test_a_long_epoch_says_how_much_is_left_and_a_bar_needs_a_terminal(monkeypatch, terminal):
    def refuse(*arguments):
        calls.append(arguments)
        raise ConnectionError("Prefect is away.")

    calls, lines, screen, clock = [], [], io.StringIO(), iter([-90, 0, 300, 301])
    screen.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=clock.__next__))
    monkeypatch.setattr(progress, "create_progress_artifact", refuse)
    handler = logging.Handler(logging.INFO)
    handler.emit = lambda record: lines.append(record.getMessage())
    monkeypatch.setattr(progress.log, "handlers", [handler])
    monkeypatch.setattr(progress.log, "propagate", False)

    with showing("train din"), progress.training_progress("din") as observe:
        for done in 0, 250, 250:
            observe(Progress(epoch=2, epochs=9, done=done, total=1000))
    assert [line for line in lines if "left" in line] == [
        "din: epoch 2 of at most 9, 15 minutes left in it"
    ]
    assert len(calls) == 1
    assert "15 minutes left" in screen.getvalue() if terminal else screen.getvalue() == ""
