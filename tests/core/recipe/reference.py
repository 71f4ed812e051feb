"""The tables of docs/recipe.md. To write them again: python -m tests.core.recipe.reference"""

import json
from pathlib import Path

from pydantic_core import to_jsonable_python

from recsys_core.recipe import data, modelling, operations

PAGE = Path(__file__).parents[3] / "docs" / "recipe.md"
HEADING = "## Keys\n"
SECTIONS = {
    "`data`": data.Data,
    "`data.items`, `data.users`": data.Lookup,
    "`data.label`": data.Rule,
    "`features`": data.Features,
    "A feature": data.Feature,
    "`history`": data.History,
    "A sequence": data.Sequence,
    "`split`": data.Split,
    "`negatives`": data.Negatives,
    "`vocabularies`": data.Vocabularies,
    "A model in `models`": modelling.Model,
    "`training`": modelling.Training,
    "`gate`": operations.Gate,
    "`retention`": operations.Retention,
    "`cluster`": operations.Cluster,
}


def default(field):
    if field.is_required():
        return "required"
    value = to_jsonable_python(field.get_default(call_default_factory=True))
    return "" if value in (None, "", [], {}) else f"`{json.dumps(value).replace(chr(34), '')}`"


def tables():
    lines = [HEADING]
    for title, section in SECTIONS.items():
        lines += [f"### {title}\n", "| Key | Default | Meaning |", "|---|---|---|"]
        for name, field in section.model_fields.items():
            lines.append(f"| `{name}` | {default(field)} | {' '.join(field.description.split())} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text().split(HEADING)[0] + tables())
