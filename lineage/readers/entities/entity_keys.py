"""Every key of the entity language, with its shape and meaning."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from lineage.model import Diagnostics
from lineage.model.error_classes import (
    CLASSES,
    GuardrailError,
    Refusal,
    SpecParseError,
    TypeCheckError,
)
from lineage.readers.entities import field_types
from lineage.readers.entities.quality_rules import (
    FIELD_RULES,
    ON_FAIL,
    ROW_RULES,
    RULE_NAME,
    VALUES,
)
from lineage.readers.entities.transforms import PATH, STEP
from lineage.readers.yaml import Value, key_schema
from lineage.readers.yaml.key_schema import (
    FLAG,
    LAYOUT,
    OWNED,
    SCALAR,
    SPELLING,
    TEXT,
    Entries,
    Key,
    Object,
    Shape,
    choice,
    list_of,
    named,
)

_NO_CATALOG = "it needs a catalog, which lineage does not read; remove it"
_NO_EFFECT = "lineage would not act on it; remove it"

_NAME = key_schema.text("[a-z][a-z0-9_]*", "a lower-case letter, then such letters, digits or _")
_FIELD = key_schema.text(r"[^.\s](?:[^.]*[^.\s])?", "a field's name, without a dot")
_VERSION = Key(key_schema.whole(1, 1), "It is 1, and gives the kind of this document.", True)
_DESCRIPTION = {"description": Key(TEXT, "Shown in the dictionary.")}
_DESCRIBED = _DESCRIPTION | OWNED
_PARTITION_BY = Key(
    list_of(
        key_schema.text(r"(?:hours|days|months|years)\([^()]+\)|[^()]+", "a column, or days(x)")
    ),
    "Columns, each perhaps in `hours`, `days`, `months` or `years`.",
)


def _rule(parameters: Mapping[str, Mapping[str, Key]]) -> Shape:
    kinds = choice(*parameters, refused=dict.fromkeys(("normalize", "charset"), "use pattern"))

    def pick(value: Value, diagnostics: Diagnostics) -> str:
        if "rule" not in value.mapping():
            fix = f'add "rule", with one of: {", ".join(parameters)}'
            raise SpecParseError.of('this rule lacks the key "rule"', value.location, fix)
        return str(kinds.read(value.mapping()["rule"], diagnostics))

    objects = {
        kind: Object(f"the rule {kind}", {"rule": Key(choice(kind), "Its kind.", True), **keys})
        for kind, keys in parameters.items()
    }
    return list_of(key_schema.one_of(objects, pick), lenient=True)


_FIELD_RULES = _rule(
    {kind: {**rule.parameters, "on_fail": ON_FAIL} for kind, rule in FIELD_RULES.items()}
)
_ROW_RULES = _rule({kind: rule.parameters for kind, rule in ROW_RULES.items()})

_ASSERT = Object(
    "assert",
    {
        "min": Key(SCALAR, "The least value."),
        "max": Key(SCALAR, "The greatest value."),
        "not_null": Key(FLAG, "No value is NULL."),
        "enum": Key(VALUES, "The only values."),
        "regex": Key(TEXT, "A pattern that every value matches."),
    },
)
_ENTITY_FIELD = Object(
    "a field",
    {
        "type": Key(
            key_schema.text(
                field_types.PATTERN, 'string, int, bool, date, timestamp, variant or "decimal(p,s)"'
            ),
            "The type of its values.",
            True,
        ),
        "required": Key(FLAG, "Matters to plans only; a `not_null` rule turns NULL away."),
        "renamed_from": Key(_FIELD, "Its name in the previous version."),
        "assert": Key(_ASSERT.shape, "Audits of the kept rows, which stop the run."),
        **_DESCRIBED,
    },
    {"canonical": _NO_CATALOG, **dict.fromkeys(("classification", "determines"), _NO_EFFECT)},
)
_DEDUPE = Object(
    "dedupe",
    {
        "keep": Key(choice("latest_by"), "The greatest values win.", True),
        "field": Key(_FIELD, "The column that orders the rows of a key.", True),
        "tie_break": Key(list_of(_FIELD), "The columns that decide a tie."),
    },
)
_QUARANTINE = Object(
    "quarantine",
    {
        "retention": Key(
            key_schema.text("[1-9][0-9]{0,4}[hdw]", "hours, days or weeks, as in 36h, 90d or 12w"),
            "How long a reject is kept.",
            True,
        ),
        "redact": Key(list_of(PATH), "Source columns that are stored nowhere."),
    },
)
_ENTITY = Object(
    "an entity",
    {
        "grain": Key(TEXT, "What one row stands for.", True),
        "key": Key(list_of(_FIELD, least=1), "The fields that identify a row.", True),
        "fields": Key(named(_FIELD, _ENTITY_FIELD.shape, least=1), "The fields, by name.", True),
        "quality": Key(_ROW_RULES, "Rules over whole rows."),
        "dedupe": Key(_DEDUPE.shape, "Which of the rows of one key is kept."),
        "quarantine": Key(_QUARANTINE.shape, "How rejected rows are kept."),
        "scd": Key(
            choice("type1", refused={"type2": "use type1; to keep history, put a date in the key"}),
            "A row holds the current values of its key.",
        ),
        "partition_by": _PARTITION_BY,
        "materialization": Key(
            choice("full", "incremental_by_key", "incremental_by_partition"),
            "How another tool may build it. The rows are the same.",
        ),
        **_DESCRIBED,
    },
    dict.fromkeys(("grants", "arrival_lag", "freshness", "coverage"), _NO_EFFECT),
)
_RELATIONSHIP = Object(
    "a relationship",
    {
        "name": Key(TEXT, "Its name.", True),
        "from": Key(TEXT, "The entity that refers.", True),
        "to": Key(TEXT, "The entity that is referred to.", True),
        "via": Key(named(_FIELD, _FIELD, least=1), "Each column, and the one it matches.", True),
        "cardinality": Key(
            choice("many_to_one", "one_to_one", "one_to_many"), "How many rows match.", True
        ),
    },
)
_SIDE = Key(TEXT, "`entity.column`, or `sum(entity.column) by a, b`.", True)
_RECONCILE = Object(
    "a reconcile check",
    {
        "name": Key(RULE_NAME, "Its name.", True),
        "left": _SIDE,
        "right": _SIDE,
        "tolerance": Key(
            key_schema.exact(
                key_schema.text(r"[0-9]{1,18}(?:\.[0-9]{1,18})?", 'a number such as "0.01"')
            ),
            "The greatest difference that passes.",
            True,
        ),
        "on_fail": Key(choice("flag", "fail"), "`flag` reports, and `fail` stops the run.", True),
    },
)

_MAPPED = {
    "from": Key(PATH, "A column of the source, or a member of one that holds JSON.", True),
    "transform": Key(list_of(STEP), "The steps from the source's text to the field's type."),
}
_UNMAPPABLE = {
    "recipe": _NO_CATALOG,
    "step": "steps are not supported; use transforms",
    **dict.fromkeys(("zone_in", "currency_in"), _NO_EFFECT),
}
_MAPPED_KEY = Object("a key column", _MAPPED, _UNMAPPABLE)
_MAPPED_FIELD = Object(
    "a mapped field", {**_MAPPED, "quality": Key(_FIELD_RULES, "Its rules.")}, _UNMAPPABLE
)

_UNAVAILABLE = "write an additive metric, or a ratio of two"
_METRIC = Object(
    "a metric",
    {
        "grain": Key(TEXT, "The entity that it measures."),
        "additivity": Key(
            choice(
                *("additive", "ratio", "non_additive"),
                refused=dict.fromkeys(("semi_additive", "distinct_count"), _UNAVAILABLE),
            ),
            "`additive`, or `ratio`; `non_additive` is the same as `ratio`.",
            True,
        ),
        "agg": Key(
            choice(
                *("sum", "count", "min", "max"),
                refused=dict.fromkeys(("avg", "median", "count_distinct"), _UNAVAILABLE),
            ),
            "The aggregate of an additive metric.",
        ),
        "expr": Key(TEXT, "SQL over the entity's fields."),
        "ratio": Key(
            Object(
                "a ratio",
                {
                    "numerator": Key(TEXT, "An additive metric.", True),
                    "denominator": Key(TEXT, "An additive metric.", True),
                },
            ).shape,
            "The two metrics that are divided.",
        ),
        "requires_metrics": Key(list_of(TEXT), "Metrics that must exist."),
        **_DESCRIPTION,
    },
    dict.fromkeys(("requires", "template"), _NO_CATALOG)
    | dict.fromkeys(("semi_additive", "derived", "cumulative"), _UNAVAILABLE)
    | {"filter": 'put the condition in "expr", as CASE WHEN ... THEN ... END'},
)
_FLATTENINGS = {
    "via": Object(
        "a join",
        {
            "via": Key(TEXT, "A relationship to one row.", True),
            "prefix": Key(_NAME, "Put before the names of the joined fields.", True),
        },
    ),
    "date": Object(
        "a date role",
        {
            "date": Key(_FIELD, "A date or a timestamp.", True),
            "role": Key(_NAME, "Adds `<role>_day` to `<role>_year`.", True),
        },
    ),
}
_FLATTENING = key_schema.one_of(
    _FLATTENINGS, lambda v, _: "via" if "via" in v.mapping() else "date"
)
_MART = Object(
    "a mart",
    {
        "grain": Key(TEXT, "The entity of which it has each row once.", True),
        "base": Key(TEXT, "The entity that it starts from.", True),
        "flatten": Key(list_of(_FLATTENING), "The joins and date roles, in order."),
        "measures": Key(list_of(TEXT), "The metrics that it answers."),
        "partition_by": _PARTITION_BY,
        "cost_hint": Key(
            key_schema.whole(1), "Of two marts that can answer, the cheaper one does."
        ),
        **_DESCRIBED,
    },
    dict.fromkeys(("grants", "assert", "materialization"), _NO_EFFECT),
)


def _by_name(item: Object) -> Shape:
    return named(_NAME, item.shape, lenient=True)


DOCUMENTS = {
    "spec": Object(
        "the entity model",
        {
            "spec_version": _VERSION,
            "entities": Key(_by_name(_ENTITY), "The entities, by name.", True),
            "relationships": Key(list_of(_RELATIONSHIP.shape, lenient=True), "Between entities."),
            "reconcile": Key(list_of(_RECONCILE.shape, lenient=True), "Totals that must agree."),
        },
        {"coverage": "use a referential rule, or a reconcile check of counts"},
    ),
    "mapping": Object(
        "a mapping",
        {
            "mapping_version": _VERSION,
            "source": Key(
                key_schema.text(r"\w+", "letters, digits and _"), "The Bronze table.", True
            ),
            "target": Key(TEXT, "The entity.", True),
            "key": Key(named(_FIELD, _MAPPED_KEY.shape, lenient=True), "The key's columns.", True),
            "fields": Key(named(_FIELD, _MAPPED_FIELD.shape, lenient=True), "The other fields."),
            "unmapped": Key(list_of(PATH), "Further source columns, which a reject keeps."),
            **LAYOUT,
            **_DESCRIPTION,
        },
        dict.fromkeys(("freshness", "arrival_lag", "zone_in", "currency_in"), _NO_EFFECT)
        | dict.fromkeys(SPELLING, "a source stays text; convert it in a field's transform"),
    ),
    "metrics": Object(
        "a metrics document",
        {"metrics_version": _VERSION, "metrics": Key(_by_name(_METRIC), "By name.", True)},
    ),
    "marts": Object(
        "a marts document",
        {"marts_version": _VERSION, "marts": Key(_by_name(_MART), "By name.", True)},
    ),
}
REFUSED_DOCUMENTS = {
    "catalog": "remove it; fields, marts and metrics work without one",
    "steps": "remove it; write the step as a SQL view over the entities",
}


def json_schema() -> key_schema.Schema:
    """A JSON Schema of a document, for editors."""
    stated = {kind: {"required": [f"{kind}_version"]} for kind in DOCUMENTS}
    cases = [{"if": stated[kind], "then": one.shape.schema} for kind, one in DOCUMENTS.items()]
    schema = {"anyOf": list(stated.values()), "allOf": cases}
    return key_schema.schema_file("A document in the entity language", schema)


@contextmanager
def parsing(diagnostics: Diagnostics) -> Iterator[Diagnostics]:
    """Collects faults, and takes each that has no class for a SpecParseError."""
    own = Diagnostics()
    with own.collecting():
        yield own
    diagnostics.add(*(replace(one, code=one.code or SpecParseError.__name__) for one in own))


@contextmanager
def guarding(diagnostics: Diagnostics) -> Iterator[None]:
    """Collects a fault. In a rule or a check, a wrong name or bad SQL is a GuardrailError."""
    own = Diagnostics()
    with own.collecting():
        yield
    for found in own:
        is_named = issubclass(CLASSES.get(found.code, Refusal), (GuardrailError, TypeCheckError))
        diagnostics.add(found if is_named else replace(found, code=GuardrailError.__name__))


def read_documents(
    values: Iterable[Value], diagnostics: Diagnostics
) -> tuple[dict[str, list[Entries]], list[Value]]:
    """The documents by kind, and those that could not be read."""
    found: dict[str, list[Entries]] = {kind: [] for kind in DOCUMENTS}
    unread = []
    for value in values:
        keys = {key.text(): key for key, _ in value.pairs()}
        stated = (kind for kind in (*DOCUMENTS, *REFUSED_DOCUMENTS) if f"{kind}_version" in keys)
        kind = next(stated, None) or max(
            DOCUMENTS, key=lambda k: len(keys.keys() & DOCUMENTS[k].keys)
        )
        if kind in REFUSED_DOCUMENTS:
            message, at = f"a {kind} document is not supported", keys[f"{kind}_version"].location
            diagnostics.error(message, at, REFUSED_DOCUMENTS[kind])
            continue
        unread.append(value)
        with diagnostics.collecting():
            found[kind].append(DOCUMENTS[kind].read(value, diagnostics))
            unread.pop()
    return found, unread
