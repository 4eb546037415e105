"""Every key of the domain language, with its shape and meaning."""

from typing import Any, NamedTuple

Shape = dict[str, Any]
"""A fragment of JSON Schema."""


class Key(NamedTuple):
    shape: Shape
    description: str


def _either(*shapes: Shape) -> Shape:
    return {"anyOf": list(shapes)}


def _list_of(shape: Shape) -> Shape:
    return {"type": "array", "items": shape}


def _named(shape: Shape) -> Shape:
    return {"type": "object", "additionalProperties": shape}


def _object(name: str) -> Shape:
    return {"$ref": f"#/definitions/{name}"}


def _choice(*words: str) -> Shape:
    return {"enum": [*words, *(word.upper() for word in words if word != word.upper())]}


QUOTINGS = ("minimal", "all", "nonnumeric", "none")
"""In the order of their numbers."""

_TEXT: Shape = {"type": "string"}
_FLAG: Shape = {"type": "boolean"}
_SCALAR: Shape = {"type": ["string", "number", "boolean"]}
_TEXTS = _either(_TEXT, _list_of(_TEXT))
_PROSE = _either(_TEXT, _named({}))
_COLUMN = _either(
    _TEXT, _named(_either(_TEXT, _object("column"), {"type": "null"})) | {"maxProperties": 1}
)
_QUOTING = _either(
    _choice(*QUOTINGS, *(f"quote_{word}" for word in QUOTINGS)), {"enum": [0, 1, 2, 3]}
)

_DESCRIBED = {
    "description": Key(_PROSE, "Text, or a mapping with `text` and other facts."),
    "reference": Key(_TEXT, "The address of further documentation."),
}
_OWNED = {
    "tags": Key(_TEXTS, "Labels, such as `pii`."),
    "owner": Key(_TEXT, "Who answers for it."),
}
INHERITED = {
    "index": Key(
        _choice("selected", "explicit", "all", "unless excluded"), "Which columns get an index."
    ),
    "files": Key(_TEXTS, "Globs under the data folder; `{table}` stands for the table's name."),
    "header": Key(_FLAG, "Whether a file's first row names its columns."),
    "quoting": Key(_QUOTING, "How the files quote their values."),
    "encoding": Key(_TEXT, "The files' text encoding, such as `windows-1252`."),
    "delimiter": Key(_TEXT, "The character between values."),
    "date_format": Key(_TEXT, "A strptime format, such as `%d/%m/%Y`."),
    "decimal_mark": Key(_choice(".", ","), "Settles numbers such as 1,234."),
}
"""Set on a domain, these hold for each of its tables that does not set them."""

_INDEX = {
    "using": Key(_TEXT, "The index method: BTREE, or GIN for an array, unless named."),
    "include": Key(_TEXTS, "Further columns stored in the index."),
}

KEYS: dict[str, dict[str, Key]] = {
    "domain": {
        "tables": Key(_named(_object("table")), "The tables, by name."),
        "schema": Key(_TEXT, "The schema of the tables; the engine's default if absent."),
        **_DESCRIBED,
        **INHERITED,
    },
    "table": {
        "columns": Key(_list_of(_COLUMN), "Each is `name`, `name: TYPE` or `name: {keys}`."),
        "create": Key(_object("create"), "How it is made from other tables; loaded if absent."),
        "primary_key": Key(_TEXTS, "The columns that identify a row."),
        "children": Key(_named(_object("table")), "Tables that refer to this one's primary key."),
        "indices": Key(_named(_object("index")), "Indexes on several columns, by name."),
        "indexes": Key(_named(_object("index")), "The same as `indices`."),
        "invalid.records": Key(_object("policy"), "What happens to a row that fails a key check."),
        "hard_linked": Key(_FLAG, "This child is filled from its parent's files."),
        "source_columns": Key(_TEXTS, "The file's columns, in order."),
        "type": Key(_TEXT, "Has no effect; `create.type` sets the kind of table."),
        "layer": Key(_choice("bronze", "silver", "gold"), "The layer; inferred if absent."),
        **_DESCRIBED,
        **_OWNED,
        **INHERITED,
    },
    "create": {
        "type": Key(_choice("table", "view", "materialized view"), "The default is `table`."),
        "from": Key(_TEXTS, "A table, `a natural join b`, or patterns of tables to federate."),
        "select": Key(_TEXT, "The SQL between SELECT and FROM."),
        "group by": Key(_TEXTS, "Groups rows, drops NULL keys and implies the primary key."),
        "nullable group by": Key(_TEXTS, "Groups rows and keeps NULL keys."),
        "exclude": Key(_TEXTS, "Tables that the patterns of `from` leave out."),
        "populate": Key(_FLAG, "Has no effect; a table is always filled through validation."),
    },
    "column": {
        "type": Key(_TEXT, "A PostgreSQL type, which may carry a DEFAULT."),
        "source": Key(
            _either(_SCALAR, _list_of(_TEXT), _object("source")),
            "A column of the file, an SQL expression, or candidate columns of a federation.",
        ),
        "optional": Key(_FLAG, "In a federation, NULL where a table has no candidate."),
        "cast": Key(_named(_TEXT), "In a federation, SQL over `{column_name}` by source type."),
        "identifier": Key(_FLAG, "Part of `{identifiers}`."),
        "requires": Key(_TEXTS, "Has no effect; the order of building comes from the queries."),
        "index": Key(_either(_FLAG, _TEXT, _object("column_index")), "Whether and how to index."),
        "doc": Key(_PROSE, "The same as `description`."),
        **_DESCRIBED,
        **_OWNED,
    },
    "source": {
        "type": Key(
            _choice("column", "file", "record", "generated", "compute", "range", "multi_column"),
            "The kind of source.",
        ),
        "name": Key(_TEXT, "A column of the file."),
        "column": Key(_TEXT, "The same as `name`."),
        "code": Key(_TEXT, "`GENERATED ALWAYS AS (sql) STORED`, or Python for `compute`."),
        "parameters": Key(_TEXTS, "The columns of this table that `compute` reads."),
        "columns": Key(_TEXTS, "The columns of the file that `compute` reads."),
        "values": Key(_list_of(_SCALAR), "For `range`: a record becomes a row for each."),
        "pattern": Key(_TEXT, "For `multi_column`: the file's column, with `{}` for the value."),
        "parameter": Key(_TEXT, "Has no effect; `multi_column` follows the one `range` column."),
        "select": Key(_TEXT, "The value of a subquery that is correlated on the group keys."),
        "from": Key(_TEXT, "The subquery's table."),
        "where": Key(_TEXT, "A further condition of the subquery."),
    },
    "policy": {
        "action": Key(_choice("insert", "ignore"), "INSERT journals the row; IGNORE drops it."),
        "target": Key(_object("target"), "The journal."),
        **_DESCRIBED,
    },
    "target": {
        "schema": Key(_TEXT, "A schema, or `$` and a key of the domain, as in `$schema.audit`."),
        "table": Key(_TEXT, "The journal's name; that of the checked table if absent."),
    },
    "index": {
        "columns": Key(_TEXTS, "The indexed columns, in order."),
        "unique": Key(_FLAG, "No two rows may have the same values."),
        **_INDEX,
    },
    "column_index": {
        "name": Key(_TEXT, "The index's name."),
        "required_before_loading_data": Key(_FLAG, "Build it before the table is filled."),
        **_INDEX,
    },
}

KEY_PATTERNS: dict[str, dict[str, Key]] = {
    "domain": {r"^schema\..+$": Key(_TEXT, "A further schema, such as `schema.audit`.")},
    "column": {"^[A-Za-z]$": Key(_list_of(_SCALAR), "The values of a macro, such as `$m`.")},
}

NOT_A_DOMAIN = r"^(x-|\.)"
"""Top-level entries that only hold YAML anchors."""


def json_schema() -> dict[str, Any]:
    """A JSON Schema of a model file, for editors."""

    def properties(keys: dict[str, Key]) -> Shape:
        return {
            name: {"description": key.description, **_either(key.shape, {"type": "null"})}
            for name, key in keys.items()
        }

    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A model in the domain language",
        "type": "object",
        "properties": {"schema": _TEXT},
        "patternProperties": {NOT_A_DOMAIN: {}},
        "additionalProperties": {"allOf": [_object("domain"), {"required": ["tables"]}]},
        "definitions": {
            name: {
                "type": "object",
                "properties": properties(keys),
                "patternProperties": properties(KEY_PATTERNS.get(name, {})),
                "additionalProperties": False,
            }
            for name, keys in KEYS.items()
        },
    }
