"""Names that stand for many: `diag[$n=1:25]` for columns, `dual_$m` for candidates."""

import re
from collections.abc import Iterator
from copy import copy
from itertools import chain, product
from math import prod

import yaml

from lineage.model import Location, fault
from lineage.readers.domain.fields import Fields
from lineage.readers.domain.limits import Repetitions, check_columns
from lineage.readers.shapes import fold, name_in
from lineage.readers.yaml_document import Value

_WILDCARD = re.compile(r"([^\[\]]*)\[\s*(\$\w+)\s*=([^\[\]]*)\]([^\[\]]*)")
_RANGE = re.compile(r"(\d{1,18})\s*:\s*(\d{1,18})")
_EXPANDED_KEYS = ("source", "description", "doc")


def expand_column(key: Value, fields: Fields, repetitions: Repetitions) -> list[tuple[str, Fields]]:
    """The name and the keys of each column that an entry stands for."""
    name = name_in(key)
    if "[" not in name or "$" not in name:
        return [(name, fields)]
    wildcard = _WILDCARD.fullmatch(key.text().strip())
    if not wildcard:
        fix = "write it as in diag[$n=1:25] or score_[$s=low,high]"
        raise fault(f'"{key.text()}" is not a column wildcard', key.location, fix)
    prefix, variable, ranges, suffix = wildcard.groups()
    values = _values(ranges, key.location)
    texts = [prefix, suffix, *(text for one in fields.values.values() for text in _texts(one.node))]
    uses = sum(text.count(variable) for text in texts)
    size = len(values) * sum(map(len, texts)) + uses * sum(map(len, values))
    repetitions.names.spend(len(values), key.location)
    repetitions.text.spend(size, key.location)
    return [(fold(prefix + v + suffix), _with_value(fields, variable, v)) for v in values]


def _texts(node: yaml.Node) -> Iterator[str]:
    waiting = [node]
    while waiting:
        node = waiting.pop()
        if isinstance(node, yaml.ScalarNode):
            yield node.value
        else:
            waiting += chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value


def _values(ranges: str, at: Location) -> list[str]:
    values: list[str] = []
    for part in map(str.strip, ranges.split(",")):
        bounds = _RANGE.fullmatch(part)
        numbers = range(int(bounds[1]), int(bounds[2]) + 1) if bounds else range(0)
        if not numbers and (not part or ":" in part):
            fix = "write two whole numbers, the smaller first, as in 1:25"
            raise fault(f'"{part}" is not a range', at, fix)
        check_columns(len(values) + (len(numbers) or 1), "this wildcard stands for", at)
        values += map(str, numbers) if numbers else [part]
    return values


def _with_value(fields: Fields, variable: str, value: str) -> Fields:
    # The deepest text of a source is in a list in a mapping.
    def replaced(node: yaml.Node, depth: int = 2) -> yaml.Node:
        new = copy(node)
        if isinstance(node, yaml.ScalarNode):
            new.value = node.value.replace(variable, value)
        elif depth and isinstance(node, yaml.SequenceNode):
            new.value = [replaced(item, depth - 1) for item in node.value]
        elif depth:
            new.value = [(key, replaced(item, depth - 1)) for key, item in node.value]
        return new

    changed = {
        key: Value(replaced(item.node), item.file)
        for key, item in fields.values.items()
        if key in _EXPANDED_KEYS
    }
    return Fields(fields.kind, fields.whole, fields.values | changed, fields.misspelt)


def expand_macros(candidate: Value, fields: Fields, repetitions: Repetitions) -> tuple[str, ...]:
    """The columns that a candidate such as `dual_$m` stands for, in the order of the list `m`."""
    name = name_in(candidate)
    letters = list(dict.fromkeys(re.findall(r"\$(.?)", name)))
    for letter in letters:
        if not fields.each(letter):
            raise fault(
                f'"{name}" uses ${letter}, which this column does not define',
                candidate.location,
                f"add a list such as {letter or 'm'}: ['01', '02'] beside \"source\"",
            )
    lists = [[name_in(value) for value in fields.each(letter)] for letter in letters]
    count, longest = prod(map(len, lists)), max(len(value) for one in lists for value in one)
    check_columns(count, f'"{name}" stands for', candidate.location)
    repetitions.names.spend(count, candidate.location)
    repetitions.text.spend(count * (len(name) + name.count("$") * longest), candidate.location)
    # The first letter runs fastest.
    choices = (dict(zip(letters[::-1], values, strict=True)) for values in product(*lists[::-1]))
    return tuple(_substitute(name, choice) for choice in choices)


def _substitute(name: str, values: dict[str, str]) -> str:
    return re.sub(r"\$(.)", lambda macro: values[macro[1]], name)
