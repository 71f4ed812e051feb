from pathlib import Path

import pytest

from recsys_core.errors import BadInput
from recsys_core.recipe import load_recipe
from recsys_core.tuning import space
from recsys_core.tuning.writing import destination, write_recipe
from tests.core.data import logs

EXAMPLES = sorted(Path(__file__).parents[3].glob("examples/*.yaml"))


@pytest.fixture
def recipe(tmp_path):
    data = logs.LABELLED | logs.TABLES | {"user": "007", "time": "null", "separator": "\t"}
    sections = {"features": logs.FEATURES, "history": {"sequences": logs.SEQUENCES}}
    logs.recipe_for(tmp_path / "shop", logs.random_log(), data, **sections)
    return tmp_path / "shop" / "recipe.yaml"


def rewritten(source, target, *overrides):
    tuned = load_recipe(source, overrides)
    tuned = space.applied(tuned, tuned.models[-1].name, {"training.learning_rate": 3e-5})
    write_recipe(tuned, destination(source, target), "A remark.")
    return tuned


@pytest.mark.parametrize("example", [None, *EXAMPLES], ids=lambda path: path and path.stem)
def test_the_written_recipe_means_the_same_from_another_folder(tmp_path, recipe, example):
    tuned = rewritten(example or recipe, target := tmp_path / "far" / "away.yaml")
    assert load_recipe(target).model_dump_json() == tuned.model_dump_json()


def test_beside_its_recipe_it_moves_with_the_data_and_forgets_a_one_off_setting(tmp_path, recipe):
    rewritten(recipe, None, "gate.ignore_champion=true")
    moved = recipe.parent.rename(tmp_path / "moved")
    tuned = load_recipe(moved / "recipe.tuned.yaml")
    assert (tuned.data.path, tuned.gate.ignore_champion) == (str(moved / "log.csv"), False)


def test_a_url_is_kept_whole_and_its_secret_from_other_users(recipe):
    url = "https://me:secret@example.invalid/log.csv?token=1"
    rewritten(recipe, None, f"data.path={url}")
    written = destination(recipe, None)
    assert (load_recipe(written).data.path, written.stat().st_mode & 0o077) == (url, 0)


def test_it_replaces_only_what_it_wrote(recipe):
    rewritten(recipe, None)
    tuned = destination(recipe, None)
    log = recipe.with_name("log.csv")
    for source, output in (recipe, recipe), (tuned, tuned), (recipe, log), (recipe, log / "a.yaml"):
        with pytest.raises(BadInput, match="--output"):
            destination(source, output)
    with pytest.raises(BadInput, match="--output"):
        destination(recipe, recipe.parent)
