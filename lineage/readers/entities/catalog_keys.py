"""The keys of a catalog, and of the documents that say what lies beyond the project."""

from lineage.readers.entities.measure_keys import (
    CARDINALITY,
    CURRENCY,
    DESCRIPTION,
    EVIDENCE,
    FIELD,
    ID,
    NAME,
    TEMPLATE,
    TYPE,
    VERSION,
    part,
)
from lineage.readers.yaml import key_schema
from lineage.readers.yaml.key_schema import TEXT, Key, Object, Shape, choice, list_of, named

UNREAD = Key(Shape({}), "For outside code, which is not followed.")
_NAMES = list_of(TEXT)
_YEAR = Key(key_schema.whole(1, 9999), "A year, which is included.", True)
_RATE_COLUMN = Key(FIELD, "A column of the table of rates.", True)
_TABLES = named(TEXT, key_schema.text(r"\w+(?:\.\w+)?", "a table, such as silver.customer"))

_RECIPE = Object(
    "a recipe",
    {
        "id": Key(TEXT, "Its name.", True),
        "requires": Key(list_of(FIELD), "The names that a mapping gives paths for.", True),
        "types": Key(named(FIELD, TYPE), "The types of those that are no canonical fields."),
        "expr": Key(TEXT, "SQL over those names. Without it, the one value is taken as it is."),
    },
)
_CANONICAL = Object(
    "a canonical field",
    {
        "entity": Key(TEXT, "The entity that it belongs to.", True),
        "type": Key(TYPE, "Its type, where a recipe reads it.", True),
        "unit": Key(choice("currency", "count"), "What it measures."),
        "tax_basis": Key(choice("net", "gross", "unknown"), "Whether it includes tax."),
        "currency": Key(CURRENCY, "Its currency."),
        "recipes": Key(list_of(_RECIPE.shape), "The ways to compute it."),
        **DESCRIPTION,
        **ID,
    },
)
_RELATIONSHIP = Object(
    "a canonical relationship",
    {
        "from": Key(TEXT, "The entity that refers.", True),
        "to": Key(TEXT, "The entity that is referred to.", True),
        "via": Key(TEXT, "The field that refers.", True),
        "cardinality": CARDINALITY,
    },
)
_CATALOG = {
    "vertical": Key(TEXT, "A label for its line of business.", True),
    "canonical_fields": Key(named(FIELD, _CANONICAL.shape), "By name."),
    "canonical_relationships": Key(list_of(_RELATIONSHIP.shape), "Shown in the dictionary."),
    "metric_templates": Key(named(TEXT, TEMPLATE.shape), "By name."),
    "date_dimension": part(
        "the date dimension",
        "A Gold table with a row for each day.",
        name=Key(NAME, "By default, `dim_date`."),
        grain=Key(choice("day"), "Always `day`."),
        start_year=_YEAR,
        end_year=_YEAR,
    ),
    "fx_rates": part(
        "fx_rates",
        "The exchange rates that `convert` reads.",
        relation=Key(NAME, "A table in the schema silver.", True),
        **dict.fromkeys(("from", "to", "rate", "valid_from", "valid_to"), _RATE_COLUMN),
    ),
}

_STEP = Object(
    "a step",
    {
        "use": Key(TEXT, "The outside code, as `name@version`.", True),
        "inputs": Key(_TABLES, "The tables that it reads."),
        "outputs": Key(_TABLES, "The tables that it writes.", True),
        **dict.fromkeys(("id", "parameters", "seed", "canonical", "quality", "applies_to"), UNREAD),
    },
)
_SHARED = {kind: Key(_NAMES, "Their names.") for kind in ("entities", "marts", "metrics")}
_EXPOSURE = Object(
    "an exposure",
    {
        "kind": Key(choice("dashboard", "notebook", "analysis", "ml", "application"), "", True),
        "owner": Key(TEXT, "Who answers for it.", True),
        "url": Key(TEXT, "Where it is."),
        "depends_on": Key(Object("depends_on", _SHARED).shape, "What it reads.", True),
        "requires_evidence": EVIDENCE,
    },
)
_BY_KIND = {
    "catalog": _CATALOG,
    "steps": {"steps": Key(list_of(_STEP.shape), "Outside code, between tables.")},
    "imports": {
        "imports": Key(named(TEXT, Object("an import", _SHARED).shape), "By project.", True)
    },
    "exports": {
        "exports": part(
            "exports", "What other projects may import.", name=Key(TEXT, "Ours."), **_SHARED
        )._replace(required=True)
    },
    "exposures": {"exposures": Key(named(TEXT, _EXPOSURE.shape), "What uses the marts.", True)},
    "retrieval": dict.fromkeys(("semantic_spaces", "profiles"), UNREAD),
}
OTHER_DOCUMENTS = {
    kind: Object(f"the {kind} document", {f"{kind}_version": VERSION, **keys})
    for kind, keys in _BY_KIND.items()
}
