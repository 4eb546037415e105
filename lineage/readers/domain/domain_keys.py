"""Every key of the domain language, with its shape and meaning."""

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

from lineage.model import Diagnostic, Diagnostics, LineageError, fault
from lineage.readers.yaml import Value
from lineage.readers.yaml.key_schema import (
    FLAG,
    LAYOUT,
    NULL,
    OWNED,
    SCALAR,
    SPELLING,
    TEXT,
    TEXTS,
    Key,
    Object,
    Schema,
    Shape,
    either,
    is_given,
    key_name,
    list_of,
    name_in,
    named,
    names_in,
    one_or_more,
    schema_file,
    word_of,
)


def _named(shape: Shape) -> Shape:
    return named(TEXT, shape)


def _object(name: str) -> Shape:
    return Shape({"$ref": f"#/definitions/{name}"})


_PROSE = either(TEXT, _named(Shape({})))
_COLUMN = either(
    TEXT, Shape(_named(either(TEXT, _object("column"), NULL)).schema | {"maxProperties": 1})
)
_DESCRIBED = {
    "description": Key(_PROSE, "Text, or a mapping with `text` and other facts."),
    "reference": Key(TEXT, "The address of further documentation."),
}
INHERITED = {
    "index": Key(
        word_of("selected", "explicit", "all", "unless excluded"), "Which columns get an index."
    ),
    **{name: key for name, key in LAYOUT.items() if name != "source_columns"},
    **SPELLING,
}
"""Set on a domain, these hold for each of its tables that does not set them."""

_INDEX = {
    "using": Key(TEXT, "The index method: BTREE, or GIN for an array, unless named."),
    "include": Key(TEXTS, "Further columns stored in the index."),
}

OBJECTS = {
    "domain": Object(
        "a domain",
        {
            "tables": Key(_named(_object("table")), "The tables, by name."),
            "schema": Key(TEXT, "The schema of the tables; the engine's default if absent."),
            **_DESCRIBED,
            **INHERITED,
        },
        patterns={r"^schema\..+$": Key(TEXT, "A further schema, such as `schema.audit`.")},
    ),
    "table": Object(
        "a table",
        {
            "columns": Key(list_of(_COLUMN), "Each is `name`, `name: TYPE` or `name: {keys}`."),
            "create": Key(_object("create"), "How it is made from other tables; loaded if absent."),
            "primary_key": Key(TEXTS, "The columns that identify a row."),
            "children": Key(
                _named(_object("table")), "Tables that refer to this one's primary key."
            ),
            "indices": Key(_named(_object("index")), "Indexes on several columns, by name."),
            "indexes": Key(_named(_object("index")), "The same as `indices`."),
            "invalid.records": Key(
                _object("policy"), "What happens to a row that fails a key check."
            ),
            "hard_linked": Key(FLAG, "This child is filled from its parent's files."),
            "type": Key(TEXT, "Has no effect; `create.type` sets the kind of table."),
            "layer": Key(word_of("bronze", "silver", "gold"), "The layer; inferred if absent."),
            **_DESCRIBED,
            **OWNED,
            **INHERITED,
            **LAYOUT,
        },
    ),
    "create": Object(
        "create",
        {
            "type": Key(word_of("table", "view", "materialized view"), "The default is `table`."),
            "from": Key(TEXTS, "A table, `a natural join b`, or patterns of tables to federate."),
            "select": Key(TEXT, "The SQL between SELECT and FROM."),
            "group by": Key(TEXTS, "Groups rows, drops NULL keys and implies the primary key."),
            "nullable group by": Key(TEXTS, "Groups rows and keeps NULL keys."),
            "exclude": Key(TEXTS, "Tables that the patterns of `from` leave out."),
            "distinct": Key(FLAG, "Whether a federation merges equal rows."),
            "populate": Key(FLAG, "Has no effect; a table is always filled through validation."),
        },
    ),
    "column": Object(
        "a column",
        {
            "type": Key(TEXT, "A PostgreSQL type, which may carry a DEFAULT."),
            "source": Key(
                either(SCALAR, list_of(TEXT), _object("source")),
                "A column of the file, an SQL expression, or candidate columns of a federation.",
            ),
            "optional": Key(FLAG, "In a federation, NULL where a table has no candidate."),
            "cast": Key(_named(TEXT), "In a federation, SQL over `{column_name}` by source type."),
            "identifier": Key(FLAG, "Part of `{identifiers}`."),
            "requires": Key(TEXTS, "Has no effect; the order of building comes from the queries."),
            "index": Key(either(FLAG, TEXT, _object("column_index")), "Whether and how to index."),
            "doc": Key(_PROSE, "The same as `description`."),
            **_DESCRIBED,
            **OWNED,
        },
        patterns={"^[A-Za-z]$": Key(list_of(SCALAR), "The values of a macro, such as `$m`.")},
    ),
    "source": Object(
        "a source",
        {
            "type": Key(
                word_of(
                    "column", "file", "record", "generated", "compute", "range", "multi_column"
                ),
                "The kind of source.",
            ),
            "name": Key(TEXT, "A column of the file."),
            "column": Key(TEXT, "The same as `name`."),
            "code": Key(TEXT, "`GENERATED ALWAYS AS (sql) STORED`, or Python for `compute`."),
            "parameters": Key(TEXTS, "The columns of this table that `compute` reads."),
            "columns": Key(TEXTS, "The columns of the file that `compute` reads."),
            "values": Key(list_of(SCALAR), "For `range`: a record becomes a row for each."),
            "pattern": Key(TEXT, "For `multi_column`: the file's column, with `{}` for the value."),
            "parameter": Key(TEXT, "Has no effect; `multi_column` follows the one `range` column."),
            "select": Key(TEXT, "The value of a subquery that is correlated on the group keys."),
            "from": Key(TEXT, "The subquery's table."),
            "where": Key(TEXT, "A further condition of the subquery."),
        },
    ),
    "policy": Object(
        "invalid.records",
        {
            "action": Key(word_of("insert", "ignore"), "INSERT journals the row; IGNORE drops it."),
            "target": Key(_object("target"), "The journal."),
            **_DESCRIBED,
        },
    ),
    "target": Object(
        "target",
        {
            "schema": Key(TEXT, "A schema, or `$` and a key of the domain, as in `$schema.audit`."),
            "table": Key(TEXT, "The journal's name; that of the checked table if absent."),
        },
    ),
    "index": Object(
        "an index",
        {
            "columns": Key(TEXTS, "The indexed columns, in order."),
            "unique": Key(FLAG, "No two rows may have the same values."),
            **_INDEX,
        },
    ),
    "column_index": Object(
        "a column's index",
        {
            "name": Key(TEXT, "The index's name."),
            "required_before_loading_data": Key(FLAG, "Build it before the table is filled."),
            **_INDEX,
        },
    ),
}

DECIDING = frozenset(
    {"cast", "create", "identifier", "invalid.records", "primary_key", "source", "tags", "where"}
    | {"children", "hard_linked", "source_columns", "type", *INHERITED.keys() - {"index"}}
)
"""Keys without which a table would have other rows or values, or would pass a gate."""

NOT_A_DOMAIN = r"^(x-|\.)"
"""Top-level entries that only hold YAML anchors."""


def json_schema() -> Schema:
    """A JSON Schema of a model file, for editors."""
    schema = {
        "type": "object",
        "properties": {"schema": TEXT.schema},
        "patternProperties": {NOT_A_DOMAIN: {}},
        "additionalProperties": {"allOf": [_object("domain").schema, {"required": ["tables"]}]},
        "definitions": {name: one.shape.schema for name, one in OBJECTS.items()},
    }
    return schema_file("A model in the domain language", schema)


Facts = tuple[tuple[str, str], ...]


def schema_in(value: Value) -> str:
    name = name_in(value)
    if "." in name:
        fix = "name the schema alone, without a database or a table"
        raise fault(f'"{name}" is not a schema\'s name', value.location, fix)
    return name


@dataclass(slots=True)
class Fields:
    """The known keys of an object that have a value."""

    kind: str
    whole: Value
    values: dict[str, Value]
    misspelt: tuple[Diagnostic, ...] = ()
    """The warnings of unknown keys that were likely meant to decide rows or tags."""

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def __getitem__(self, key: str) -> Value:
        if key not in self.values:
            raise LineageError(OBJECTS[self.kind].missing(key, self.whole.location))
        return self.values[key]

    def text(self, key: str) -> str:
        return self.values[key].text().strip() if key in self.values else ""

    def flag(self, key: str) -> bool:
        return key in self.values and self.values[key].flag()

    def each(self, key: str) -> list[Value]:
        return one_or_more(self.values[key]) if key in self.values else []

    def pairs(self, key: str) -> list[tuple[Value, Value]]:
        return self.values[key].pairs() if key in self.values else []

    def names(self, key: str) -> tuple[str, ...]:
        return names_in(self.values[key]) if key in self.values else ()

    def read(self, key: str, default: Any = None) -> Any:
        """What the key's own shape makes of its value."""
        if key not in self.values:
            return default
        return OBJECTS[self.kind].keys[key].shape.read(self.values[key], Diagnostics())

    def prose(self) -> tuple[str, Facts]:
        """The description, and the other facts that stand beside its text."""
        texts, facts = [], []
        for key in ("description", "doc"):
            value = self.values.get(key)
            if value and value.tag != "map":
                texts.append(_words(value))
            elif value:
                entries = {label.text(): _words(fact) for label, fact in value.pairs()}
                texts.append(entries.pop("text", ""))
                facts += [fact for fact in entries.items() if fact[1]]
        return "\n\n".join(filter(None, texts)), tuple(facts)

    def described(self) -> dict[str, Any]:
        """The fields that a Table and a Column have in common."""
        description, facts = self.prose()
        return {
            "description": description,
            "facts": facts,
            "reference": self.text("reference"),
            "tags": self.read("tags", ()),
            "owner": self.text("owner"),
        }


def _words(value: Value) -> str:
    tag = value.tag
    if tag == "seq":
        return ", ".join(item.text() for item in value.items())
    if tag == "map":
        return ", ".join(f"{key}: {item.text()}" for key, item in value.mapping().items())
    return value.text().strip()


def read_fields(kind: str, value: Value, diagnostics: Diagnostics) -> Fields:
    """Warns of each key that an object of this kind does not have."""
    known, values, misspelt = OBJECTS[kind], {}, []
    spellings: dict[str, str] = {}
    for key, item in value.pairs():
        written = key_name(key)
        name = written.lower()
        if name not in known.keys and not any(re.match(p, name) for p in known.patterns):
            warning = replace(known.unknown(written, key.location), severity="warning")
            diagnostics.add(warning)
            nearest = get_close_matches(name, known.keys, n=1, cutoff=0.75)
            if kind == "create" or DECIDING.intersection(nearest):
                misspelt.append(warning)
        elif spellings.setdefault(name, written) != written:
            fix = "remove one; keys ignore letter case"
            diagnostics.error(f'the key "{written}" is repeated', key.location, fix)
        elif is_given(key, item):
            values[name] = item
    return Fields(kind, value, values, tuple(misspelt))
