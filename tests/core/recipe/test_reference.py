import re
from pathlib import Path

import pytest

from recsys_core.recipe import Recipe, load_recipe
from tests.core.recipe import reference

EXAMPLES = sorted((Path(__file__).parents[3] / "examples").glob("*.yaml"))


def test_the_docs_list_every_key_with_its_default():
    assert reference.PAGE.read_text().endswith(reference.tables()), reference.__doc__


def test_the_docs_have_a_table_for_every_section():
    documented = {section.__name__ for section in reference.SECTIONS.values()}
    assert set(Recipe.model_json_schema()["$defs"]) == documented


def test_the_recipe_in_the_docs_is_valid(tmp_path):
    text = re.search(r"```yaml\n(.*?)```", reference.PAGE.read_text(), re.DOTALL)[1]
    (tmp_path / "recipe.yaml").write_text(text)
    assert load_recipe(tmp_path / "recipe.yaml").name == "movies"


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_is_valid_and_named_after_its_file(path):
    assert load_recipe(path).name == path.stem
