"""Each mapping: the chain or the recipe of each field, with its currency and its time zone."""

import re
from functools import partial

from sqlglot import exp

from lineage.model import Diagnostics, Gap, did_you_mean
from lineage.model.datatype import TEXT
from lineage.model.error_classes import GuardrailError, MissingReference, ResolutionError
from lineage.readers.entities.chains import Chain, read_chain
from lineage.readers.entities.field_types import DATE, TIMESTAMP
from lineage.readers.entities.recipes import read_recipe
from lineage.readers.entities.specs import DIRECT, EntitySpec, Source, Specs, paths_of
from lineage.readers.entities.transforms import OUTSIDE, Step
from lineage.readers.yaml.key_schema import Entries, Word
from lineage.sql import trees
from lineage.sql.parse.parser import sql

_UTC = ("UTC", "Etc/UTC")


def read_mappings(documents: list[Entries], specs: Specs, diagnostics: Diagnostics) -> None:
    for given in sorted(documents, key=lambda given: given["source"]):
        with diagnostics.collecting():
            _add_source(specs.entity(given["target"]), given, specs, diagnostics)


def _add_source(spec: EntitySpec, given: Entries, specs: Specs, diagnostics: Diagnostics) -> None:
    source, faults = Source(given, stamped=spec.has_history), Diagnostics()
    if any(other.table == source.table for other in spec.sources):
        message = f"{source.name} is mapped to {spec.name} twice"
        raise ResolutionError.of(message, given["source"].at, "merge the two mappings")
    for part in ("key", "fields"):
        for written, mapped in given.get(part, {}).items():
            with faults.collecting():
                _map_field(spec, source, written, mapped, is_key=part == "key")
    named = {name.lower() for part in ("key", "fields") for name in given.get(part, ())}
    is_read = source.mapped.keys() >= named and all(m.is_whole for m in source.mapped.values())
    # A conversion reads the chains of its date and its currency.
    for name in sorted(
        source.mapped, key=lambda name: bool(_steps(source.mapped[name], "convert"))
    ):
        with faults.collecting():
            source.chains[name] = _chain(spec, source, name, specs)
    for name in (name for name in spec.key if name not in named):
        fix = f'add it under "key", as in `{name}: {{from: $.{name}}}`'
        message = f'this mapping does not give the key column "{name}" of {spec.name}'
        faults.error(message, given.at, fix, ResolutionError.__name__)
    diagnostics.add(*faults)
    spec.is_whole &= given.is_whole and is_read and source.chains.keys() == source.mapped.keys()
    spec.is_whole &= not list(faults)
    source.given.is_whole &= is_read
    spec.sources.append(source)


def _map_field(
    spec: EntitySpec, source: Source, written: Word, mapped: Entries | None, *, is_key: bool
) -> None:
    name = written.lower()
    if name not in spec.types:
        fix = did_you_mean(written, spec.types, f"add it to the fields of {spec.name}")
        raise MissingReference.of(f'{spec.name} has no field "{written}"', written.at, fix)
    if (name in spec.key and not is_key) or name in source.mapped:
        message = f'"{written}" is mapped twice, or in the wrong place'
        fix = f'map it once, under "{"key" if name in spec.key else "fields"}"'
        raise ResolutionError.of(message, written.at, fix)
    if mapped is not None:
        source.mapped[name] = mapped
    if mapped and (path := mapped.get("direct")):
        own, text = name + DIRECT, f"The source's own value of {name}, which the recipe must give."
        if own in map(str.lower, spec.given["fields"]):
            raise ResolutionError.of(f'"{own}" is a field already', path.at, "rename that field")
        spec.types[own], spec.spellings[own] = spec.types[name], Word.placed(own, path.at)
        spec.fields[own] = Entries(path.at, **{**spec.fields[name], "description": text})
        for key in ("assert", "renamed_from", "required", "canonical"):
            spec.fields[own].pop(key, None)
        source.mapped[own] = Entries(path.at, **{"from": path})


def _steps(mapped: Entries, name: str) -> list[Step]:
    return [step for step in mapped.get("transform", ()) if step.name == name]


def _chain(spec: EntitySpec, source: Source, name: str, specs: Specs) -> Chain:
    mapped, declared = source.mapped[name], spec.types[name]
    is_computed = "step" in mapped or _steps(mapped, OUTSIDE)
    if is_computed or any("repair" in rule for rule in mapped.get("quality", ())):
        reason = (
            f"{spec.name}.{name} is {'computed' if is_computed else 'repaired'} by outside code"
        )
        fix = "write it with transforms, or as a recipe in the catalog"
        specs.gaps.append(Gap(mapped.at, reason, fix, (source.table,), (spec.table,)))
    if is_computed:
        path = Word.placed(", ".join(paths_of(mapped)), mapped.at)
        return Chain(path, (), trees.cast(exp.null(), declared), None, False)
    if "recipe" in mapped:
        return read_recipe(spec, name, mapped, specs)
    _check_zone(mapped, is_timestamp=declared == TIMESTAMP)
    _check_currency(name, mapped, spec.meanings.get(name, Entries(spec.at)).get("currency"))
    rate = partial(_rate, spec, source, mapped, specs)
    takes_z = not (specs.as_released or _steps(mapped, "to_utc"))
    steps = mapped.get("transform", [])
    return read_chain(mapped["from"], steps, declared, mapped.at, rate, takes_z=takes_z)


def _check_zone(mapped: Entries, *, is_timestamp: bool) -> None:
    if not (zone := mapped.get("zone_in")):
        return
    if not is_timestamp:
        raise ResolutionError.of("only a timestamp has a zone", zone.at, 'remove "zone_in"')
    converted = [step.arguments[0] for step in _steps(mapped, "to_utc")] or ["UTC"]
    if not any(zone == one or {zone, one} <= {*_UTC} for one in converted):
        message = f"the source is in {zone}, and the chain reads it as {converted[0]}"
        raise ResolutionError.of(message, zone.at, f"end the chain with `{{to_utc: {zone}}}`")


def require_zone(spec: EntitySpec, name: str) -> None:
    """For a field that puts rows into days: a local clock, read as UTC, moves rows between them."""
    for mapped in (source.mapped[name] for source in spec.sources if name in source.mapped):
        forms = [step.arguments[0] for step in _steps(mapped, "parse_ts")]
        is_local = forms and forms[-1] != "ISO8601_INSTANT"
        if is_local and not ("zone_in" in mapped or _steps(mapped, "to_utc")):
            message = f"a mart dates its rows by {spec.name}.{name}, whose time zone nothing states"
            fix = "add `zone_in: UTC`, or end the chain with to_utc and the source's zone"
            raise GuardrailError.of(message, mapped.at, fix)


def _check_currency(name: str, mapped: Entries, wanted: str | None) -> None:
    """Follows the amount's currency from the source, through each conversion, to the field."""
    stated = mapped.get("currency_in")
    held = stated["column"] if isinstance(stated, dict) else stated
    for step in _steps(mapped, "convert"):
        old, new, _ = step.arguments
        if old != held:
            message = f"this converts from {old}, and {name} is in {held or 'no stated currency'}"
            fix = "state the source's currency, as `currency_in: EUR` or `currency_in: {column: x}`"
            raise GuardrailError.of(message, old.at, f"{fix}, and convert from that")
        if old == new or not re.fullmatch("[A-Z]{3}", new):
            fix = "name another currency, by its three capitals"
            raise GuardrailError.of(f"{old} cannot be converted to {new}", new.at, fix)
        held = new
    if held and wanted and held != wanted:
        message = f"this gives {name} in {held}, and the catalog says that it is in {wanted}"
        raise GuardrailError.of(message, held.at, f"convert it to {wanted}")


def _rate(
    spec: EntitySpec, source: Source, mapped: Entries, specs: Specs, old: Word, new: Word, on: Word
) -> exp.Expr:
    """The rate that held at the row's date. NULL if there is none."""

    def sibling(field: Word, *types: object) -> exp.Expr:
        name = field.lower()
        if spec.types.get(name) not in types or name not in source.chains:
            wanted = "a string" if TEXT in types else "a date or a timestamp"
            fix = f"name a field that this mapping gives, and that is {wanted}"
            raise ResolutionError.of(f'convert cannot read "{field}"', field.at, fix)
        return source.chains[name].value

    if not (rates := specs.catalog.get("fx_rates")):
        fix = 'add "fx_rates" to the catalog, with the table of rates and its columns'
        raise GuardrailError.of("convert has no exchange rates to read", old.at, fix)
    is_per_row = mapped["currency_in"] == {"column": old}
    holds = sql(
        "_fx_from = old AND _fx_to = new AND moment >= _fx_valid_from "
        "AND (_fx_valid_to IS NULL OR moment < _fx_valid_to)",
        old=sibling(old, TEXT) if is_per_row else old,
        new=new,
        moment=sibling(on, DATE, TIMESTAMP),
    )
    # Under these names, no column of the rates hides a column of the source.
    renamed = {f"_fx_{key}": trees.column(rates[key].lower()) for key in rates if key != "relation"}
    rows = trees.aliased(trees.select(renamed, f"silver.{rates['relation']}"), "rates")
    return exp.Subquery(this=trees.select(trees.columns(["_fx_rate"]), rows, holds))
