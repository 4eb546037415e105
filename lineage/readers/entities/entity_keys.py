"""The keys of entities and mappings, with their shapes and meanings; and all kinds of document."""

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
from lineage.model.quality import Disposition
from lineage.readers.entities.catalog_keys import OTHER_DOCUMENTS, UNREAD
from lineage.readers.entities.measure_keys import (
    CARDINALITY,
    CURRENCY,
    DESCRIBED,
    DESCRIPTION,
    FIELD,
    MARTS,
    METRICS,
    STOPS,
    STORED,
    TYPE,
    VERSION,
    by_name,
    part,
)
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

_DURATION = key_schema.text("[1-9][0-9]{0,4}[hdw]", "hours, days or weeks, as in 36h, 90d or 12w")


def _rule(parameters: Mapping[str, Mapping[str, Key]]) -> Shape:
    kinds = choice(*parameters)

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


_REPAIRED = {
    "on_fail": ON_FAIL._replace(shape=choice(*map(str, Disposition), "repair")),
    "repair": part("repair", "Outside code.", via=UNREAD, parameters=UNREAD, fallback=ON_FAIL),
}
_FIELD_RULES = _rule({kind: {**rule.parameters, **_REPAIRED} for kind, rule in FIELD_RULES.items()})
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
        "type": Key(TYPE, "The type of its values.", True),
        "required": Key(FLAG, "Matters to plans only; a `not_null` rule turns NULL away."),
        "renamed_from": Key(FIELD, "Its name in the previous version."),
        "assert": Key(_ASSERT.shape, "Audits of the kept rows, which stop the run."),
        "canonical": Key(FIELD, "The catalog's field that it stands for."),
        "classification": Key(choice("public", "internal", "pii", "secret"), "Becomes a tag."),
        "determines": Key(list_of(FIELD), "Fields that have one value for each of its values."),
        **DESCRIBED,
    },
)
_DEDUPE = Object(
    "dedupe",
    {
        "keep": Key(choice("latest_by"), "The greatest values win.", True),
        "field": Key(FIELD, "The column that orders the rows of a key.", True),
        "tie_break": Key(list_of(FIELD), "The columns that decide a tie."),
    },
)
_QUARANTINE = Object(
    "quarantine",
    {
        "retention": Key(_DURATION, "How long a reject is kept.", True),
        "redact": Key(list_of(PATH), "Source columns that are stored nowhere."),
    },
)
_ENTITY = Object(
    "an entity",
    {
        "grain": Key(TEXT, "What one row stands for.", True),
        "key": Key(list_of(FIELD, least=1), "The fields that identify a row.", True),
        "fields": Key(named(FIELD, _ENTITY_FIELD.shape, least=1), "The fields, by name.", True),
        "quality": Key(_ROW_RULES, "Rules over whole rows."),
        "dedupe": Key(_DEDUPE.shape, "Which of the rows of one key is kept."),
        "quarantine": Key(_QUARANTINE.shape, "How rejected rows are kept."),
        "scd": Key(choice("type1", "type2"), "`type2` keeps a row for each version of a key."),
        "arrival_lag": Key(_DURATION, "How late a row may come. Every run takes late rows."),
        **STORED,
        **DESCRIBED,
    },
)
_RELATIONSHIP = Object(
    "a relationship",
    {
        "name": Key(TEXT, "Its name.", True),
        "from": Key(TEXT, "The entity that refers.", True),
        "to": Key(TEXT, "The entity that is referred to.", True),
        "via": Key(named(FIELD, FIELD, least=1), "Each column, and the one it matches.", True),
        "cardinality": CARDINALITY,
        "imported_from": Key(TEXT, "The tool that it was taken from, unchecked."),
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
        "on_fail": STOPS,
    },
)
_COVERAGE = Object(
    "a coverage check",
    {
        "name": Key(RULE_NAME, "Its name.", True),
        "relationship": Key(TEXT, "Each row that it leads to must be referred to.", True),
        "min": Key(key_schema.whole(1), "By so many rows; by default, one."),
        "on_fail": STOPS,
    },
)

_CURRENCY_COLUMN = Object("currency_in", {"column": Key(FIELD, "A field that holds it.", True)})
_CURRENCY_IN = Shape(
    key_schema.either(CURRENCY, _CURRENCY_COLUMN.shape).schema,
    lambda value, found: (_CURRENCY_COLUMN if value.tag == "map" else CURRENCY).read(value, found),
)
_MAPPED = {
    "from": Key(PATH, "A column of the source, or a member of one that holds JSON.", True),
    "transform": Key(list_of(STEP), "The steps from the source's text to the field's type."),
    "currency_in": Key(_CURRENCY_IN, "The currency of the source's amount."),
    "zone_in": Key(TEXT, "The time zone of the source's clock."),
}
_MAPPED_KEY = Object("a key column", _MAPPED)
_RULED = {"quality": Key(_FIELD_RULES, "Its rules.")}
_PATHS = Key(named(FIELD, PATH), "The path of each value that it reads.", True)
_WAYS = {
    "recipe": {
        "recipe": Key(TEXT, "One of those of its canonical field.", True),
        "from": _PATHS,
        "direct": Key(PATH, "The source's own value, with which the recipe must agree."),
    },
    "step": {"step": UNREAD, "from": _PATHS._replace(required=False), "parameters": UNREAD},
    "from": _MAPPED,
}
_MAPPED_FIELD = key_schema.one_of(
    {way: Object("a mapped field", keys | _RULED) for way, keys in _WAYS.items()},
    lambda value, _: next((way for way in _WAYS if way in value.mapping()), "from"),
)

DOCUMENTS = {
    "spec": Object(
        "the entity model",
        {
            "spec_version": VERSION,
            "entities": Key(by_name(_ENTITY), "The entities, by name.", True),
            "relationships": Key(list_of(_RELATIONSHIP.shape, lenient=True), "Between entities."),
            "reconcile": Key(list_of(_RECONCILE.shape, lenient=True), "Totals that must agree."),
            "coverage": Key(list_of(_COVERAGE.shape, lenient=True), "Rows that need children."),
        },
    ),
    "mapping": Object(
        "a mapping",
        {
            "mapping_version": VERSION,
            "source": Key(
                key_schema.text(r"\w+", "letters, digits and _"), "The Bronze table.", True
            ),
            "target": Key(TEXT, "The entity.", True),
            "key": Key(named(FIELD, _MAPPED_KEY.shape, lenient=True), "The key's columns.", True),
            "fields": Key(named(FIELD, _MAPPED_FIELD, lenient=True), "The other fields."),
            "unmapped": Key(list_of(PATH), "Further source columns, which a reject keeps."),
            "freshness": part(
                "freshness",
                "How long the source may go without a delivery.",
                warn_after=Key(_DURATION, "Until it is late.", True),
                error_after=Key(_DURATION, "Until it is at fault.", True),
            ),
            **LAYOUT,
            **DESCRIPTION,
        },
        dict.fromkeys(SPELLING, "a source stays text; convert it in a field's transform"),
    ),
    "metrics": METRICS,
    "marts": MARTS,
    **OTHER_DOCUMENTS,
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
    for one in own:
        is_plain = one.severity == "error" and not one.code
        diagnostics.add(replace(one, code=SpecParseError.__name__) if is_plain else one)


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
        keys = {key.text() for key, _ in value.pairs()}
        stated = (kind for kind in DOCUMENTS if f"{kind}_version" in keys)
        kind = next(stated, None) or max(
            DOCUMENTS, key=lambda k: len(keys & DOCUMENTS[k].keys.keys())
        )
        unread.append(value)
        with diagnostics.collecting():
            found[kind].append(DOCUMENTS[kind].read(value, diagnostics))
            unread.pop()
    return found, unread
