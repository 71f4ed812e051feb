import os

import pytest

from recsys_core.pruning import prune, tidy_turn
from recsys_core.recipe.operations import Retention
from recsys_core.workspace import Workspace

KEEP_TWO = Retention(datasets=2, runs=2)


@pytest.fixture
def workspace():
    return Workspace.of("shop")


def make(folder, night, suffix=""):
    """Something of ours, last used on the given night."""
    path = folder / f"{night:016x}{suffix}"
    file = path if suffix else path / "data"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("data")
    os.utime(path, (night, night))
    return path


def nights(folder):
    return sorted(int(path.stem, 16) for path in folder.iterdir())


def test_a_year_of_nights_leaves_only_the_newest(workspace):
    for night in range(1, 366):
        with tidy_turn(workspace, KEEP_TWO):
            make(workspace.parsed, night, ".parquet")
            for folder in workspace.datasets, workspace.runs, workspace.champions:
                make(folder, night)
    for folder in workspace.datasets, workspace.runs, workspace.champions:
        assert nights(folder) == [364, 365]
    assert nights(workspace.parsed) == [363, 364, 365]


def test_what_was_used_again_stays(workspace):
    dataset, parsed = make(workspace.datasets, 1), make(workspace.parsed, 1, ".parquet")
    for night in 2, 3, 4:
        make(workspace.datasets, night)
    dataset.touch()
    parsed.touch()
    prune(workspace, KEEP_TWO)
    assert nights(workspace.datasets) == [1, 4]
    assert parsed.exists()


def test_failing_nights_are_pruned_too(workspace):
    with pytest.raises(OSError), tidy_turn(workspace, KEEP_TWO):
        for night in 1, 2, 3:
            make(workspace.datasets, night)
        raise OSError
    assert nights(workspace.datasets) == [2, 3]


def test_the_drafts_of_killed_runs_go(workspace):
    make(workspace.datasets / ".0123456789abcdef.1a2b3c4d.draft", 1)
    prune(workspace, KEEP_TWO)
    assert not list(workspace.datasets.iterdir())


def test_the_users_files_stay(workspace, tmp_path):
    elsewhere = make(tmp_path, 1)
    old = make(workspace.datasets, 2)
    (old / "link").symlink_to(elsewhere)
    os.utime(old, (2, 2))
    theirs = [workspace.datasets / "clicks.csv", workspace.root / "0123456789abcdef"]
    for path in theirs:
        path.write_text("mine")
        os.utime(path, (1, 1))
    (link := workspace.datasets / elsewhere.name).symlink_to(elsewhere)
    make(workspace.datasets, 3), make(workspace.datasets, 4)
    prune(workspace, KEEP_TWO)
    assert not old.exists()
    assert all(path.exists() for path in [*theirs, link / "data"])


def test_nothing_goes_while_another_job_runs(workspace):
    for night in 1, 2, 3:
        make(workspace.datasets, night)
    with workspace.in_use():
        prune(workspace, KEEP_TWO)
        assert nights(workspace.datasets) == [1, 2, 3]
    prune(workspace, KEEP_TWO)
    assert nights(workspace.datasets) == [2, 3]
