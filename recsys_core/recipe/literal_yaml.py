"""YAML whose values stay as typed: `yes`, `007` and `1:30` are text until pydantic reads them."""

from typing import Any

import yaml

from recsys_core.errors import BadInput

MAX_SIZE = 256_000
"""In bytes."""
_MAX_NODES = 50_000
_MAX_DEPTH = 20


def parse_yaml(text: str | bytes, name: str) -> Any:
    """Mappings, lists and text. A key whose value is empty or `null` is left out."""
    if len(text) > MAX_SIZE:
        raise BadInput(f"{name} is past a recipe's limit of {MAX_SIZE:,} bytes; is it the data?")
    try:
        _check_depth(text, name)
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        # The parser's own message quotes the line, which may hold a password.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise BadInput(
            f"{name}{line}: not valid YAML ({error.problem}); indent with spaces, "
            "and put quotes around values with signs such as % : | , or *"
        ) from None
    except yaml.YAMLError:
        raise BadInput(f"{name} is not UTF-8 text; save it as that") from None
    return None if root is None else _Builder(name).build(root, 0)


def _check_depth(text: str | bytes, name: str) -> None:
    depth = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > _MAX_DEPTH:
            raise BadInput(f"{name} nests more than {_MAX_DEPTH} deep, which no recipe needs")


class _Builder:
    def __init__(self, name: str) -> None:
        self._name, self._nodes = name, 0

    def build(self, node: yaml.Node, depth: int) -> Any:
        self._nodes += 1
        if self._nodes > _MAX_NODES or depth > _MAX_DEPTH:
            raise BadInput(
                f"{self._name} is past the limit of {_MAX_NODES:,} values with its aliases"
            )
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, depth)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, depth + 1) for item in node.value]
        if "\0" in node.value:
            raise BadInput(
                f"{self._name}, line {node.start_mark.line + 1}: remove the NUL character"
            )
        return None if node.tag.endswith(":null") else node.value

    def _mapping(self, node: yaml.MappingNode, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for key, value in node.value:
            place = f"{self._name}, line {key.start_mark.line + 1}"
            if not isinstance(key, yaml.ScalarNode):
                raise BadInput(f"{place}: a key must be one word; put quotes around it")
            if key.value in own:
                raise BadInput(f"{place}: {key.value!r} is given twice; keep one")
            own[key.value] = self.build(value, depth + 1)
        merged = own.pop("<<") if isinstance(own.get("<<"), dict) else {}
        return {key: value for key, value in (merged | own).items() if value is not None}
