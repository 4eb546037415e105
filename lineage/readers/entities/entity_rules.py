"""An entity's rules, declared and implicit, each under its one name."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from sqlglot import exp

from lineage.model import Diagnostics
from lineage.model.datatype import BOOLEAN, TEXT
from lineage.model.error_classes import DedupeDispositionConflict, GuardrailError
from lineage.model.quality import Disposition, Rule
from lineage.readers.entities.entity_keys import guarding
from lineage.readers.entities.field_rules import COERCIBLE, FIELD_RULES, Subject, violation
from lineage.readers.entities.specs import Draft, Judgement, Source, Spec, require_joinable
from lineage.readers.entities.user_expressions import read_expression, type_in
from lineage.readers.yaml.key_schema import Entries
from lineage.sql.trees import (
    all_of,
    column,
    equals,
    exists,
    is_set,
    literal,
    table,
)

UNKNOWN_MEMBER = "__unknown__"
STEP = "deduped"
"""The step whose rows the rules judge."""


def read_judgements(draft: Draft, spec: Spec, diagnostics: Diagnostics) -> list[Judgement]:
    """Sorted by name. Without any rule, these are the casts, each of which stops the run."""
    found = [
        judgement
        for source in draft.sources
        for name in source.chains
        for judgement in _of_field(draft, source, name, diagnostics)
    ]
    named = _numbered(_merged(found, len(draft.sources)))
    row_rules = sorted(draft.given.get("quality", ()), key=lambda r: r["rule"] == "expression")
    for given in row_rules:
        with guarding(diagnostics):
            one = _ROW_RULES[given["rule"]](draft, given, spec)
            if other := named.get(one.rule.name):
                raise GuardrailError.of(
                    f'{draft.name} has two rules called "{one.rule.name}"',
                    given.at,
                    f"rename or remove this one; the other is at {other.rule.location}",
                )
            named[one.rule.name] = one
    return [_with_paths(named[name], draft) for name in sorted(named)]


def _with_paths(one: Judgement, draft: Draft) -> Judgement:
    """What a cast reads is its setting: from another path, a reject may convert."""
    if one.rule.kind != COERCIBLE:
        return one
    chains = (source.chains.get(one.rule.columns[0]) for source in draft.sources)
    paths = ", ".join(sorted({chain.path for chain in chains if chain}))
    return replace(one, rule=replace(one.rule, settings=(("from", paths),)))


def generated_name(*parts: str) -> str:
    return re.sub("[^a-z0-9_]", "_", "_".join(parts).lower())


def _of_field(
    draft: Draft, source: Source, name: str, diagnostics: Diagnostics
) -> Iterator[Judgement]:
    chain, mapped = source.chains[name], source.mapped[name]
    subject = Subject(name, draft.types[name], chain.steps, draft.partition)
    orders = name in map(str.lower, draft.order)
    declared = mapped.get("quality", [])
    for given in declared:
        with diagnostics.collecting():
            if given["rule"] == COERCIBLE:
                _check_coercible(name, given, orders=orders, nullifies=chain.nullifies)
            yield _judgement(subject, given, Disposition(given["on_fail"]), source)
    is_latent = chain.nullifies and not orders
    if any(given["rule"] == COERCIBLE for given in declared) or (is_latent and not chain.failure):
        return
    stops = orders or not draft.has_rules or (is_latent and not draft.journal)
    disposition = Disposition.FAIL if stops else Disposition.QUARANTINE
    implicit = _judgement(subject, Entries(mapped.at, rule=COERCIBLE), disposition, source)
    yield replace(implicit, rule=replace(implicit.rule, is_latent=is_latent))


def _check_coercible(name: str, given: Entries, *, orders: bool, nullifies: bool) -> None:
    if orders and given["on_fail"] != Disposition.FAIL:
        message = f'dedupe orders by "{name}", so a value that does not convert must stop the run'
        raise DedupeDispositionConflict.of(message, given.at, "write `on_fail: fail`")
    if nullifies and not orders:
        message = f'the chain of "{name}" may give NULL on purpose, so it cannot have coercible'
        fix = "remove the rule: a cast that fails is rejected anyway; not_null catches every NULL"
        raise GuardrailError.of(message, given.at, fix)


def _judgement(
    subject: Subject, given: Entries, disposition: Disposition, source: Source
) -> Judgement:
    kind = str(given["rule"])
    test = FIELD_RULES[kind].test(subject, given)
    name = generated_name(subject.name, kind + test.suffix)
    rule = Rule(
        name, kind, disposition, (subject.name,), test.words, given.at, test.settings, test.limits
    )
    return Judgement(rule, test.fires, (source.name,))


def _merged(found: list[Judgement], source_count: int) -> list[Judgement]:
    """One for a rule that several mappings state alike, in the order of their parameters."""
    merged: dict[tuple[object, ...], Judgement] = {}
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


def _numbered(found: list[Judgement]) -> dict[str, Judgement]:
    named: dict[str, Judgement] = {}
    for one in found:
        name, count = one.rule.name, 1
        while name in named:
            name = f"{one.rule.name}_{(count := count + 1)}"
        named[name] = replace(one, rule=replace(one.rule, name=name))
    return named


def _expression(draft: Draft, given: Entries, _: Spec) -> Judgement:
    tree = read_expression(given["expr"], draft, is_rule=True)
    if (datatype := type_in(tree, draft)) not in (BOOLEAN, None):
        message = f"this expression gives a value of the type {datatype}, not a condition"
        raise GuardrailError.of(message, given["expr"].at, "compare it with something")
    fires = violation(tree, lambda part: type_in(part, draft), given["expr"].at)
    words = f"{' '.join(given['expr'].split())} is false"
    rule = Rule(
        str(given["name"]),
        "expression",
        Disposition(given["on_fail"]),
        tuple(dict.fromkeys(node.name for node in tree.find_all(exp.Column))),
        f"{words}, or a cast in it fails" if fires.find(exp.TryCast) else words,
        given.at,
        (("expr", tree.sql("postgres", comments=False)),),
    )
    return Judgement(rule, fires)


def _referential(draft: Draft, given: Entries, spec: Spec) -> Judgement:
    relationship = spec.relationship(given["via"])
    parent, via = relationship.parent, relationship.via
    if relationship.child is not draft or parent is draft:
        message = f"{relationship.name} leads from {relationship.child.name} to {parent.name}"
        fix = f"name a relationship from {draft.name} to another entity"
        raise GuardrailError.of(message, given["via"].at, fix)
    is_replaced = given["on_missing"] == "unknown_member"
    if is_replaced and [draft.types[name] for name in via] != [TEXT]:
        message = f'unknown_member stores "{UNKNOWN_MEMBER}", which needs a key of one string'
        raise GuardrailError.of(message, given.at, "use quarantine or flag")
    require_joinable(relationship, spec, given["via"])
    matches = (equals(column(b, "parent"), column(a, STEP)) for a, b in via.items())
    is_orphan = exp.Not(this=exists(table(parent.table, "parent"), all_of(matches)))
    rule = Rule(
        generated_name(relationship.name, "referential"),
        "referential",
        Disposition.FLAG if is_replaced else Disposition(given["on_missing"]),
        tuple(via),
        f"{parent.name} has no row with that {', '.join(via.values())}"
        + (f"; the value becomes {UNKNOWN_MEMBER}" if is_replaced else ""),
        given.at,
        (("via", repr((parent.table, sorted(via.items())))), ("replaces", str(is_replaced))),
        parent=str(parent.name),
        replaces=is_replaced,
    )
    fires = all_of((*(is_set(column(name)) for name in via), is_orphan))
    return Judgement(rule, fires, replacement=literal(UNKNOWN_MEMBER) if is_replaced else None)


_ROW_RULES = {"expression": _expression, "referential": _referential}
