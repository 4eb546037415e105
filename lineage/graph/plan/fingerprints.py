"""Short digests of what a piece of SQL means."""

from collections.abc import Mapping
from dataclasses import replace
from hashlib import blake2b
from typing import NamedTuple

from sqlglot import exp

from lineage.model import Function
from lineage.sql.annotations import function_of


class Fingerprint(NamedTuple):
    digest: bytes
    calls: frozenset[str]
    """The user-defined functions that it calls, by signature."""


def combine(*parts: Fingerprint | str | int) -> Fingerprint:
    calls: frozenset[str] = frozenset()
    for part in parts:
        if isinstance(part, Fingerprint) and part.calls:
            calls |= part.calls
    keys = [part.digest if isinstance(part, Fingerprint) else part for part in parts]
    return Fingerprint(blake2b(ascii(keys).encode(), digest_size=16).digest(), calls)


def signature(function: Function) -> str:
    types = (one.type and str(replace(one.type, sizes=())) for one in function.parameters)
    return f"{function.name}({', '.join(name or 'any' for name in types)})"


def of_node(node: exp.Expr, done: Mapping[int, Fingerprint]) -> Fingerprint:
    """For one node, given those of its children by their ids."""
    parts: list[Fingerprint | str] = [node.key]
    for key, value in sorted(node.args.items()):
        if key in ("quoted", "alias", "joins") or value is None or value is False or value == []:
            continue
        values = [
            done[id(one)] if isinstance(one, exp.Expr) else str(one)
            for one in (value if isinstance(value, list) else [value])
        ]
        if isinstance(node, (exp.Anonymous, exp.Var)) and isinstance(value, str):
            values = [value.lower()]
        if isinstance(node, exp.Unnest) and key == "offset":
            values = []
        parts += (key, *(sorted(values) if isinstance(node, exp.Group) else values))
    found = combine(*parts)
    function = function_of(node)
    return found._replace(calls=found.calls | {signature(function)}) if function else found
