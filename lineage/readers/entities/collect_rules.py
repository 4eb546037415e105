"""Collecting an entity's rules, declared and implicit, each under its one name.

The kinds of rule are in `quality_rules`.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from lineage.model import Diagnostics
from lineage.model.error_classes import DedupeDispositionConflict, GuardrailError, SpecParseError
from lineage.model.quality import INGESTED_AT, Disposition, Limits, Rule
from lineage.readers.entities.entity_keys import guarding
from lineage.readers.entities.quality_rules import (
    COERCIBLE,
    FIELD_RULES,
    ROW_RULES,
    Subject,
    generated_name,
)
from lineage.readers.entities.specs import CompiledRule, EntitySpec, Source, Specs
from lineage.readers.yaml.key_schema import Entries
from lineage.sql.trees import any_of


def read_rules(spec: EntitySpec, specs: Specs, diagnostics: Diagnostics) -> list[CompiledRule]:
    """Sorted by name. Without any rule, these are the casts, each of which stops the run."""
    found = [
        compiled
        for source in spec.sources
        for name in source.chains
        for compiled in _of_field(spec, source, name, diagnostics)
    ]
    merged = _merged(found, len(spec.sources))
    named = _numbered(merged if specs.as_released else _with_shared_enums(merged))
    row_rules = sorted(spec.given.get("quality", ()), key=lambda r: r["rule"] == "expression")
    for given in row_rules:
        with guarding(diagnostics), specs.following("entity", spec.name, spec.table):
            one = ROW_RULES[given["rule"]].compile(spec, given, specs)
            if other := named.get(one.rule.name):
                raise GuardrailError.of(
                    f'{spec.name} has two rules called "{one.rule.name}"',
                    given.at,
                    f"rename or remove this one; the other is at {other.rule.location}",
                )
            named[one.rule.name] = one
    return [_with_paths(named[name], spec) for name in sorted(named)]


def _with_paths(one: CompiledRule, spec: EntitySpec) -> CompiledRule:
    """What a cast reads is its setting: from another path, a reject may convert."""
    if one.rule.kind != COERCIBLE:
        return one
    chains = (source.chains.get(one.rule.columns[0]) for source in spec.sources)
    paths = ", ".join(sorted({chain.path for chain in chains if chain}))
    return replace(one, rule=replace(one.rule, settings=(("from", paths),)))


def _of_field(
    spec: EntitySpec, source: Source, name: str, diagnostics: Diagnostics
) -> Iterator[CompiledRule]:
    chain, mapped = source.chains[name], source.mapped[name]
    delivery = [INGESTED_AT] * spec.has_history  # the versions of a key repeat its values
    subject = Subject(name, spec.types[name], chain.steps, (*spec.partition, *delivery))
    orders = name in map(str.lower, spec.order)
    declared = mapped.get("quality", [])
    for given in declared:
        with diagnostics.collecting():
            if given["rule"] == COERCIBLE:
                _check_coercible(name, given, orders=orders, nullifies=chain.nullifies)
            if (given["on_fail"] == "repair") != ("repair" in given):
                fix = "give the rule both, or neither"
                raise SpecParseError.of('`on_fail: repair` goes with "repair"', given.at, fix)
            on_fail = given["repair"]["fallback"] if "repair" in given else given["on_fail"]
            yield _field_rule(subject, given, Disposition(on_fail), source)
    is_latent = chain.nullifies and not orders
    if any(given["rule"] == COERCIBLE for given in declared) or (is_latent and not chain.failure):
        return
    stops = orders or not spec.has_rules or (is_latent and not spec.journal)
    disposition = Disposition.FAIL if stops else Disposition.QUARANTINE
    implicit = _field_rule(subject, Entries(mapped.at, rule=COERCIBLE), disposition, source)
    yield replace(implicit, rule=replace(implicit.rule, is_latent=is_latent))


def _check_coercible(name: str, given: Entries, *, orders: bool, nullifies: bool) -> None:
    if orders and given["on_fail"] != Disposition.FAIL:
        message = f'dedupe orders by "{name}", so a value that does not convert must stop the run'
        raise DedupeDispositionConflict.of(message, given.at, "write `on_fail: fail`")
    if nullifies and not orders:
        message = f'the chain of "{name}" may give NULL on purpose, so it cannot have coercible'
        fix = "remove the rule: a cast that fails is rejected anyway; not_null catches every NULL"
        raise GuardrailError.of(message, given.at, fix)


def _field_rule(
    subject: Subject, given: Entries, disposition: Disposition, source: Source
) -> CompiledRule:
    kind = str(given["rule"])
    test = FIELD_RULES[kind].test(subject, given)
    name = generated_name(subject.name, kind + test.suffix)
    rule = Rule(
        name,
        kind,
        disposition,
        (subject.name,),
        test.fires_when,
        given.at,
        test.settings,
        test.limits,
    )
    return CompiledRule(rule, test.fires, (source.name,))


def _merged(found: list[CompiledRule], source_count: int) -> list[CompiledRule]:
    """One for a rule that several mappings state alike, in the order of their parameters."""
    merged: dict[tuple[object, ...], CompiledRule] = {}
    repeats: Counter[tuple[object, ...]] = Counter()
    for one in found:
        rule = one.rule
        same = (rule.name, rule.settings, rule.disposition, rule.columns)
        repeats[same, one.sources] += 1
        key = (*same, repeats[same, one.sources])
        if first := merged.get(key):
            rule = replace(first.rule, is_latent=first.rule.is_latent and rule.is_latent)
            one = replace(first, rule=rule, sources=first.sources + one.sources)
        merged[key] = one
    in_order = (merged[key] for key in sorted(merged))
    return [replace(j, sources=()) if len(j.sources) == source_count else j for j in in_order]


def _with_shared_enums(found: list[CompiledRule]) -> list[CompiledRule]:
    """A field has one in_enum, which judges each mapping's rows by that mapping's own targets."""
    groups: dict[object, list[CompiledRule]] = {}
    for one in found:
        is_shared = one.rule.kind == "in_enum" and one.sources
        key = (one.rule.name, one.rule.disposition) if is_shared else one
        groups.setdefault(key, []).append(one)
    return [_as_one(group) if group[1:] else group[0] for group in groups.values()]


def _as_one(group: list[CompiledRule]) -> CompiledRule:
    words = (
        f"{s}: {word}"
        for j in group
        if (own := j.rule.limits)
        for s in j.sources
        for word in own.members
    )
    rule = replace(
        group[0].rule,
        fires_when="the value is no target of its mapping's enum_map",
        settings=tuple((", ".join(one.sources), repr(one.rule.settings)) for one in group),
        limits=Limits(members=frozenset(words)),
    )
    return CompiledRule(rule, any_of(one.scoped(one.fires) for one in group if one.fires))


def _numbered(found: list[CompiledRule]) -> dict[str, CompiledRule]:
    named: dict[str, CompiledRule] = {}
    for one in found:
        name, count = one.rule.name, 1
        while name in named:
            name = f"{one.rule.name}_{(count := count + 1)}"
        named[name] = replace(one, rule=replace(one.rule, name=name))
    return named
