"""YAML 1.2, as DVC reads it, except that a name which looks like a number or a date keeps its spelling."""

from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.nodes import ScalarNode

TAG = "tag:yaml.org,2002:"


class Written:
    """A number that knows how it was written, such as 01 or 1.10."""

    text: str


class _Int(Written, int):
    pass


class _Float(Written, float):
    pass


class TextKeys(Composer):
    """Every key is a name, and as numbers 1.1 and 1.10 would be the same one."""

    def compose_mapping_node(self, anchor: Any) -> Any:
        node = super().compose_mapping_node(anchor)
        for key, _ in node.value:
            if isinstance(key, ScalarNode) and key.tag != f"{TAG}merge":
                key.tag = f"{TAG}str"
        return node


class _Constructor(SafeConstructor):
    def number(self, node: ScalarNode) -> Any:
        whole = node.tag == f"{TAG}int"
        value = _Int(self.construct_yaml_int(node)) if whole else _Float(self.construct_yaml_float(node))
        value.text = node.value
        return value


_Constructor.add_constructor(f"{TAG}int", _Constructor.number)
_Constructor.add_constructor(f"{TAG}float", _Constructor.number)
_Constructor.add_constructor(f"{TAG}timestamp", _Constructor.construct_yaml_str)


def load_yaml(source: Any) -> Any:
    """From a path or from text."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer, yaml.Constructor = TextKeys, _Constructor
    return yaml.load(source)
