"""Small entity models, written as Python values."""

import yaml

INGESTION = ["$._load_id", "$._ingested_at", "$._source_row_id"]
DEDUPE = {"keep": "latest_by", "field": "_ingested_at", "tie_break": ["_load_id"]}


def entity(fields, **more):
    """`fields` gives each type, beside the key `id`. A key of `more` that is None is left out."""
    types = {name: t if isinstance(t, dict) else {"type": t} for name, t in fields.items()}
    given = {
        "grain": "a row",
        "key": ["id"],
        "fields": {"id": {"type": "string"}, **types},
        "quarantine": {"retention": "30d"},
    }
    return {key: value for key, value in (given | more).items() if value is not None}


def mapping(target, fields, source=None, unmapped=(), key=None):
    """A field is read from the column of its name, unless it says otherwise."""
    return {
        "mapping_version": 1,
        "source": source or f"{target}s",
        "target": target,
        "key": {"id": {"from": "$.id", **(key or {})}},
        "fields": {name: {"from": f"$.{name}", **given} for name, given in fields.items()},
        "unmapped": [*INGESTION, *unmapped],
    }


def model(entities, *documents, **more):
    return yaml.safe_dump_all(
        [{"spec_version": 1, "entities": entities, **more}, *documents], sort_keys=False
    )


def rules(*listed, on_fail="quarantine"):
    return {"quality": [{"on_fail": on_fail, **yaml.safe_load(f"{{rule: {r}}}")} for r in listed]}
