"""YAML values that know their line."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import yaml

from lineage.model import Diagnostics, LineageError, Location, fault
from lineage.readers.definitions import SourceFile

_TAG = "tag:yaml.org,2002:"
_WORD = re.compile(r"(?:'[^']*'|\S)+")
_NO_BREAK_SPACE = re.compile(r"(?m)^[ -]*(\w+:)?\xa0")
"""Where YAML needs a space. Text that was copied from a web page has these."""


@dataclass(slots=True, unsafe_hash=True)  # a frozen one takes three times as long to make
class Value:
    """A node of a document. Asking for the wrong shape raises LineageError."""

    node: yaml.Node
    file: SourceFile

    @property
    def location(self) -> Location:
        return Location(self.file.name, self.node.start_mark.line + 1)

    @property
    def text_location(self) -> Location:
        """Where a scalar's text starts: for a block, on the line after its `|` or `>`."""
        is_block = getattr(self.node, "style", None) in ("|", ">")
        return Location(self.file.name, self.node.start_mark.line + 1 + is_block)

    @property
    def tag(self) -> str:
        """What YAML takes it for: map, seq, str, int, float, bool, null or timestamp."""
        return str(self.node.tag).removeprefix(_TAG)

    def text(self) -> str:
        """A scalar as it was typed, so that `01` and `no` stay what they are. Null is empty."""
        if not isinstance(self.node, yaml.ScalarNode):
            raise self._wrong_shape("a single value")
        return "" if self.tag == "null" else str(self.node.value)

    def sql(self) -> str:
        """The text with the line breaks that YAML folded away, so that a fault has its own line."""
        text, start, end = self.text(), self.node.start_mark, self.node.end_mark
        style = getattr(self.node, "style", None)
        # In a comment or a dollar quote, a line break would change the meaning.
        if start.line == end.line or style == "|" or "--" in text or text.count("$") > 1:
            return text
        typed = self.file.text[start.index : end.index]
        if style == ">":
            typed = typed.partition("\n")[2]
        gaps, words = _WORD.split(typed), _WORD.findall(text)
        return "".join(map(str.__add__, gaps, words)) if len(gaps) == len(words) + 1 else text

    def flag(self) -> bool:
        value = yaml.SafeLoader.bool_values.get(self.text().lower())
        if value is None:
            raise self._wrong_shape("true or false")
        return bool(value)

    def items(self) -> list["Value"]:
        """A list's items. Null is an empty list."""
        if isinstance(self.node, yaml.SequenceNode):
            return [Value(item, self.file) for item in self.node.value]
        if self.tag == "null":
            return []
        raise self._wrong_shape("a list")

    def pairs(self) -> list[tuple["Value", "Value"]]:
        """A mapping's keys and values, with `<<` merged in. Null is an empty mapping."""
        if isinstance(self.node, yaml.MappingNode):
            return [(Value(k, self.file), Value(v, self.file)) for k, v in self.node.value]
        if self.tag == "null":
            return []
        raise self._wrong_shape("keys with values")

    def mapping(self) -> dict[str, "Value"]:
        return {key.text(): value for key, value in self.pairs()}

    def within(self) -> Iterator["Value"]:
        """Its single values at any depth, also behind aliases, but not those of `children`."""
        if isinstance(self.node, yaml.MappingNode):
            for key, value in self.pairs():
                yield from key.within()
                yield from value.within() if key.node.value != "children" else ()
        elif isinstance(self.node, yaml.SequenceNode):
            yield from (one for item in self.items() for one in item.within())
        else:
            yield self

    def has(self, at: Location) -> bool:
        end = self.node.end_mark
        return self.node.start_mark.line < at.line <= end.line + bool(end.column)

    def _wrong_shape(self, wanted: str) -> LineageError:
        found = {"map": "keys with values", "seq": "a list"}.get(self.tag, f'"{self.node.value}"')
        return fault(f"expected {wanted}, found {found}", self.location, f"write {wanted} here")


class _Loader(yaml.CSafeLoader):
    """The parser is in C, but calls these for each value, which took half of its time."""

    resolve: Any = staticmethod(lru_cache(maxsize=1 << 14)(yaml.resolver.Resolver().resolve))
    descend_resolver: Any = staticmethod("".format)  # nothing to do, and done in C
    ascend_resolver: Any = descend_resolver


def read_documents(file: SourceFile, diagnostics: Diagnostics) -> list[Value]:
    """The documents of a file. Reports repeated keys; raises LineageError for bad YAML."""
    try:
        check_aliases(file)
        roots = list(yaml.compose_all(file.text, _Loader))
        for root in roots:
            _settle_keys(root, file, diagnostics)
    except yaml.reader.ReaderError as error:
        line = file.text.encode().count(b"\n", 0, error.position) + 1
        message = f"this line holds the control character U+{error.character:04X}"
        raise fault(message, Location(file.name, line), "remove it, and save as UTF-8") from None
    except RecursionError:
        message = "`<<` merges are nested too deeply"
        raise fault(message, Location(file.name), "write the values out more plainly") from None
    except yaml.YAMLError as error:
        raise _invalid(error, file) from None
    return [value for root in roots if (value := Value(root, file)).tag != "null"]


def _invalid(error: yaml.YAMLError, file: SourceFile) -> LineageError:
    mark = getattr(error, "problem_mark", None)
    problem, line = getattr(error, "problem", None) or str(error), mark.line + 1 if mark else 0
    fix = "indent evenly and without tabs, and quote a value that holds a colon, # or brackets"
    if "maximum nesting" in problem:
        fix = "write the values out more plainly"
    elif spaced := _NO_BREAK_SPACE.search(file.text):
        spaced_line = file.text.count("\n", 0, spaced.end()) + 1
        fix = f"replace the no-break space on line {spaced_line} with a plain one"
    return fault(f"this is not valid YAML: {problem}", Location(file.name, line), fix)


def _settle_keys(root: yaml.Node, file: SourceFile, diagnostics: Diagnostics) -> None:
    """Report the repeated keys of each mapping, then merge its `<<` entries."""
    seen: set[int] = set()
    merging: list[yaml.MappingNode] = []
    stack = [root]
    while stack:
        node = stack.pop()
        if isinstance(node, yaml.ScalarNode) or id(node) in seen:
            continue
        seen.add(id(node))
        if not isinstance(node, yaml.MappingNode):
            stack.extend(node.value)
            continue
        first: dict[str, yaml.Node] = {}
        for key, value in node.value:
            stack.append(value)
            if key.tag == f"{_TAG}merge":
                merging.append(node)
            elif isinstance(key.value, str) and first.setdefault(key.value, key) is not key:
                diagnostics.error(
                    f'the key "{key.value}" is repeated',
                    Value(key, file).location,
                    f"remove it, or merge it with line {first[key.value].start_mark.line + 1}",
                )
    for node in merging:
        yaml.constructor.SafeConstructor().flatten_mapping(node)
        node.value = list({str(key.value): (key, value) for key, value in node.value}.values())


MOST_FROM_ALIASES = 2_000_000
_CHARACTERS_PER_VALUE = 25
"""A long text costs as much as many values."""

_ANCHOR = re.compile(r"&[\w-]")


def check_aliases(file: SourceFile) -> None:
    """Raises LineageError past the limit, and YAMLError for bad YAML."""
    if not _ANCHOR.search(file.text):
        return  # most files need no second parse
    values = repeated = 0
    sizes: dict[str, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(file.text, yaml.CSafeLoader):
        problem = None
        if isinstance(event, yaml.AliasEvent):
            size = sizes.get(event.anchor or "", 1)
            values, repeated = values + size, repeated + size
            if any(anchor == event.anchor for anchor, _ in open_collections):
                problem = f"*{event.anchor} is inside the value that it stands for"
            elif repeated > MOST_FROM_ALIASES:
                problem = f"aliases stand for more than {MOST_FROM_ALIASES:,} values, the limit"
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values))
            values += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_collections.pop()
            sizes[anchor or ""] = values - before
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor or ""] = size = 1 + len(event.value) // _CHARACTERS_PER_VALUE
            values += size
        if problem:
            line = event.start_mark.line + 1 if event.start_mark else 0
            raise fault(problem, Location(file.name, line), "write the values out more plainly")
