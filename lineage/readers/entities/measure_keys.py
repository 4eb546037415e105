"""The keys of metrics, marts and rollups, and the shapes that all documents share."""

from lineage.readers.entities import field_types
from lineage.readers.entities.quality_rules import RULE_NAME
from lineage.readers.yaml import key_schema
from lineage.readers.yaml.key_schema import (
    FLAG,
    OWNED,
    SCALAR,
    TEXT,
    Key,
    Object,
    Shape,
    choice,
    list_of,
    named,
)

NAME = key_schema.text("[a-z][a-z0-9_]*", "a lower-case letter, then such letters, digits or _")
FIELD = key_schema.text(r"[^.\s](?:[^.]*[^.\s])?", "a field's name, without a dot")
TYPE = key_schema.text(
    field_types.PATTERN, 'string, int, bool, date, timestamp, variant or "decimal(p,s)"'
)
CURRENCY = key_schema.text("[A-Z]{3}", "a code of three capitals, such as EUR")
CARDINALITY = Key(choice("many_to_one", "one_to_one", "one_to_many"), "How many rows match.", True)
VERSION = Key(key_schema.whole(1, 1), "It is 1, and gives the kind of this document.", True)
STOPS = Key(choice("flag", "fail"), "`flag` reports, and `fail` stops the run.", True)
EVIDENCE = Key(choice("locked", "assumed"), "`locked` bars relationships that are imported.")
ID = {"id": Key(TEXT, "A label for other tools.")}
DESCRIPTION = {"description": Key(TEXT, "Shown in the dictionary.")}
DESCRIBED = DESCRIPTION | OWNED


def part(title: str, description: str, **keys: Key) -> Key:
    """An optional key whose value has keys of its own."""
    return Key(Object(title, keys).shape, description)


def by_name(item: Object) -> Shape:
    return named(NAME, item.shape, lenient=True)


STORED = {
    "partition_by": Key(
        list_of(
            key_schema.text(r"(?:hours|days|months|years)\([^()]+\)|[^()]+", "a column, or days(x)")
        ),
        "Columns, each perhaps in `hours`, `days`, `months` or `years`.",
    ),
    "materialization": Key(
        choice("full", "incremental_by_key", "incremental_by_partition"),
        "How another tool may build it. The rows are the same.",
    ),
    "grants": part("grants", "Who may read it.", select=Key(list_of(TEXT), "Roles.", True)),
}

_GRAIN = choice("day", "week", "month", "quarter", "year")
_WINDOW = key_schema.text("[1-9][0-9]{0,3} (?:day|week|month|quarter|year)s?", "7 days, or 1 year")
_FILTER = Object(
    "a filter",
    {
        "dimension": Key(FIELD, "A column of the mart.", True),
        "op": Key(
            choice("eq", "ne", "in", "not_in", "gt", "gte", "lt", "lte", "is_null"), "How.", True
        ),
        "values": Key(list_of(key_schema.exact(SCALAR)), "What it is compared with."),
        "column": Key(FIELD, "Another column, in the place of values."),
    },
)
_INPUT = Object(
    "an input",
    {
        "metric": Key(TEXT, "Another metric.", True),
        "offset": part(
            "an offset",
            "Reads it at an earlier time.",
            window=Key(_WINDOW, "So much earlier."),
            to_grain=Key(_GRAIN, "At the start of this period."),
        ),
    },
)
TEMPLATE = Object(
    "a metric",
    {
        "grain": Key(TEXT, "The entity that it measures."),
        "additivity": Key(
            choice("additive", "semi_additive", "distinct_count", "ratio", "non_additive"),
            "Whether the values of two groups add up to that of both.",
        ),
        "agg": Key(
            choice("sum", "count", "min", "max", "count_distinct", "avg", "median"),
            "The aggregate.",
        ),
        "expr": Key(TEXT, "SQL over the entity's fields."),
        "filter": Key(list_of(_FILTER.shape), "The rows that it measures."),
        "ratio": part(
            "a ratio",
            "The two metrics that are divided.",
            numerator=Key(TEXT, "An additive metric.", True),
            denominator=Key(TEXT, "An additive metric.", True),
            includes_zero_denominator=Key(FLAG, "Rows that add nothing below are meant too."),
        ),
        "semi_additive": part(
            "semi_additive",
            "For a level, such as a balance, which does not add up over time.",
            over=Key(FIELD, "The date of the level.", True),
            rule=Key(choice("last", "first", "avg", "min", "max"), "Which level counts.", True),
        ),
        "cumulative": part(
            "cumulative",
            "Each day also takes the rows of earlier days.",
            window=Key(_WINDOW, "So far back."),
            grain_to_date=Key(_GRAIN, "Back to the start of this period."),
            period_agg=Key(choice("first", "last", "average"), "Which day stands for a period."),
        ),
        "derived": part(
            "derived",
            "A formula over other metrics.",
            expr=Key(TEXT, "SQL over the names of the inputs.", True),
            inputs=Key(named(FIELD, _INPUT.shape, least=1), "By name.", True),
        ),
        "requires": Key(list_of(TEXT), "Canonical fields that it needs."),
        "requires_metrics": Key(list_of(TEXT), "Metrics that must exist."),
        **DESCRIPTION,
    },
)
_METRIC = Object(
    "a metric",
    {
        **TEMPLATE.keys,
        "template": Key(TEXT, "One of the catalog's, which gives the keys that are left out."),
        "owner": OWNED["owner"],
        **ID,
    },
)

_READING = Key(choice("current"), "Of a type-2 entity, only each key's current version.")
_FLATTENINGS = {
    "via": Object(
        "a join",
        {
            "via": Key(TEXT, "A relationship to one row.", True),
            "prefix": Key(NAME, "Put before the names of the joined fields.", True),
            "as_of": Key(FIELD, "Of a type-2 entity, the version that held at this time."),
            "reading": _READING,
            "role_of": Key(FIELD, "A label for what this join shares with another."),
        },
    ),
    "date": Object(
        "a date role",
        {
            "date": Key(FIELD, "A date or a timestamp.", True),
            "role": Key(NAME, "Adds `<role>_day` to `<role>_year`.", True),
        },
    ),
}
_FLATTENING = key_schema.one_of(
    _FLATTENINGS, lambda v, _: "via" if "via" in v.mapping() else "date"
)
_ASSERT = Object(
    "an assertion",
    {
        "name": Key(RULE_NAME, "Its name.", True),
        "measure": Key(FIELD, "A column of the mart.", True),
        "agg": Key(choice("sum", "count", "min", "max", "avg"), "The aggregate.", True),
        "by": Key(list_of(FIELD), "It must hold for each group of these columns."),
        "min": Key(SCALAR, "The least that passes."),
        "max": Key(SCALAR, "The most that passes."),
        "on_fail": STOPS,
    },
)
_MART = Object(
    "a mart",
    {
        "grain": Key(TEXT, "The entity of which it has each row once.", True),
        "base": Key(TEXT, "The entity that it starts from.", True),
        "reading": _READING,
        "flatten": Key(list_of(_FLATTENING), "The joins and date roles, in order."),
        "measures": Key(list_of(TEXT), "The metrics that it answers."),
        "assert": Key(list_of(_ASSERT.shape), "Bounds on its totals."),
        "requires_evidence": EVIDENCE,
        "cost_hint": Key(
            key_schema.whole(1), "Of two marts that can answer, the cheaper one does."
        ),
        **STORED,
        **DESCRIBED,
    },
)
_ROLLUP = Object(
    "a rollup",
    {
        "of": Key(TEXT, "A mart.", True),
        "keep": Key(list_of(FIELD, least=1), "The columns that it groups by.", True),
        "measures": Key(list_of(TEXT, least=1), "The metrics that it stores.", True),
        **STORED,
        **DESCRIBED,
    },
)
METRICS = Object(
    "a metrics document",
    {"metrics_version": VERSION, "metrics": Key(by_name(_METRIC), "By name.", True)},
)
MARTS = Object(
    "a marts document",
    {
        "marts_version": VERSION,
        "marts": Key(by_name(_MART), "By name.", True),
        "rollups": Key(by_name(_ROLLUP), "Totals of marts, by name."),
    },
)
