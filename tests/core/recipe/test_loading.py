import json

import pytest

from recsys_core.errors import BadInput
from recsys_core.recipe import Recipe, load_recipe
from recsys_core.recipe.literal_yaml import MAX_SIZE
from recsys_core.recipe.loading import public_override, public_settings

SMALLEST = "name: shop\ndata:\n  path: log.csv\n  user: u\n  item: i\n  time: t\n"
BOMB = "a: &a [1, 1, 1, 1, 1, 1, 1, 1, 1]\n" + "".join(
    f"{name}: &{name} [{', '.join([f'*{last}'] * 9)}]\n"
    for last, name in zip("abcdefghi", "bcdefghij", strict=True)
)


@pytest.fixture
def load(tmp_path):
    def run(text=SMALLEST, *overrides):
        (tmp_path / "recipe.yaml").write_text(text)
        return load_recipe(tmp_path / "recipe.yaml", overrides)

    return run


def test_paths_start_from_the_recipe_and_overrides_from_the_working_folder(
    load, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", "/home/me")
    monkeypatch.chdir(tmp_path.parent)
    text = SMALLEST + "  items: {path: ~/items.csv, key: i}\n"
    data = load(text, "data.users={path: users.csv, key: u}").data
    assert data.path == str(tmp_path / "log.csv")
    assert (data.items.path, data.users.path) == (
        "/home/me/items.csv",
        f"{tmp_path.parent}/users.csv",
    )


def test_values_stay_as_typed(load):
    label = load(
        SMALLEST + "  label: {column: on, values: [yes, 007, 1.10, 1:30, 2024-01-01]}"
    ).data.label
    assert (label.column, label.values) == ("on", ("yes", "007", "1.10", "1:30", "2024-01-01"))


def test_overrides(load):
    text = SMALLEST + "  label: {column: c}\nmodels: [din, dien]\nsplit:\n"
    changes = "split.valid=0.10", "split.test=1d", "models.1.name=b", "data.label=null"
    recipe = load(text, *changes, "training.warm_start=yes", "history.max_length=010")
    assert (recipe.split.valid, recipe.split.test, recipe.data.label) == (0.1, "1d", None)
    assert [(model.kind, model.name) for model in recipe.models] == [("din", "din"), ("dien", "b")]
    assert (recipe.training.warm_start, recipe.history.max_length) == (True, 10)


def test_an_override_reaches_into_the_default_models(load):
    assert [model.name for model in load(SMALLEST, "models.1.name=b").models] == ["din", "b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SMALLEST.replace("item:", "itme:"), "data.itme: no such key; did you mean `item`"),
        (SMALLEST + "epochs: 3", "epochs: no such key; did you mean `training.epochs`"),
        (SMALLEST + "models: [{kind: din, nane: a}]", "models.0.nane: .* did you mean `name`"),
        (SMALLEST + "models: [dim]", "models.0.kind: 'dim' should be 'pooling', 'din' or 'dien'$"),
        (SMALLEST + "history: {max_length: 99999}", "history.max_length: '99999' should be less"),
        (SMALLEST + "split: {valid: soon}", "split.valid: 'soon' should be a valid number"),
        (SMALLEST + "  label: rating", "data.label: 'rating' should be a mapping"),
        (SMALLEST + "  encoding: klingon", "data.encoding: 'klingon' is no encoding"),
        (SMALLEST.replace("  time: t\n", ""), "data: name the columns `user` and `time`"),
        (SMALLEST + "  user: v", "line 7: 'user' is given twice"),
        (SMALLEST + "  time_format: %d", "line 7: not valid YAML.*quotes"),
        ("", "is no recipe"),
        pytest.param(BOMB, "past the limit", id="aliases"),
        pytest.param("a: &a [*a]", "past the limit", id="a cycle"),
        pytest.param("[" * 50_000, "nests more than", id="depth"),
        pytest.param(SMALLEST + "#" * MAX_SIZE, "past a recipe's limit", id="size"),
    ],
)
def test_a_wrong_recipe_gets_one_message(load, text, message):
    with pytest.raises(BadInput, match=f"recipe.yaml.*{message}"):
        load(text)


@pytest.mark.parametrize("override", ["name", "=1", "a..b=1", "models.2.name=a", "name=[a"])
def test_a_wrong_override(load, override):
    with pytest.raises(BadInput, match="--set"):
        load(SMALLEST + "models: [din]", override)


def test_a_missing_recipe(tmp_path):
    with pytest.raises(BadInput, match=r"absent\.yaml: cannot read"):
        load_recipe(tmp_path / "absent.yaml")


@pytest.mark.parametrize(
    ("url", "public"),
    [
        ("https://me:SECRET@host:8/a.csv", "https://host:8/a.csv"),
        ("https://SECRET@host/a.csv#SECRET", "https://host/a.csv"),
        ("https://host:8/a@b.csv?to=me@SECRET", "https://host:8/a@b.csv"),
        ("https://me:SECRET@host/a.csv?to=me@SECRET", "https://host/a.csv"),
        ("s3://KEY:SECRET/SECRET+@bucket/logs", "s3://bucket/logs"),
        ("s3://KEY:12/SECRET@bucket/logs", "s3://bucket/logs"),
    ],
)
def test_secrets_stay_out_of_what_is_stored(load, url, public):
    recipe = load(SMALLEST + f"  items: {{path: '{url}', key: i}}", f"data.path={url}")
    settings = public_settings(recipe)
    assert (recipe.data.path, Recipe.model_validate(settings).data.path) == (url, public)
    assert "SECRET" not in json.dumps(settings)
    assert public_override(f"data.path={url}") == f"data.path={public}"
