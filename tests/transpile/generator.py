"""Random nests of the overloads and casts that have a rule."""

import random
from collections import defaultdict
from functools import cache

from lineage.model import DataType, array_of
from lineage.sql.types.builtin_functions import AGGREGATES, SET_RETURNING, resolve
from tests.transpile import overloads
from tests.transpile.samples import SAMPLES

NAMES = {prefix: datatype.partition("(")[0] for prefix, (datatype, _) in SAMPLES.items()}
# A later step can magnify a difference in their last digits; or they fill the memory.
LEFT_OUT = {*AGGREGATES, *SET_RETURNING, *overloads.INEXACT, "repeat", "lpad", "rpad", "sin", "cos"}
NUMBERS = ["s", "i", "g", "n", "u", "r", "f"]
CASTS = {
    **dict.fromkeys(NUMBERS, (*NUMBERS, "x")),
    **dict.fromkeys("xvc", (*NUMBERS, *"xvcbdmzpk", "ai", "ax")),
    **dict.fromkeys("dmz", "dmz"),
}
SYNTAX = ["coalesce({}, {})", "nullif({}, {})", "greatest({}, {})", "least({}, {})"]


def _datatype(prefix):
    name = NAMES[prefix]
    return array_of(DataType(name[:-2])) if name.endswith("[]") else DataType(name)


@cache
def productions():
    """For each type, the templates that give it and the types of their operands."""
    found = defaultdict(list)
    for name, template, prefixes in overloads.templates():
        signature = resolve(name, [_datatype(prefix) for prefix in prefixes])
        if name not in LEFT_OUT and signature:
            found[str(signature.result)].append((template, prefixes))
    for target, sources in CASTS.items():
        found[NAMES[target]] += [(f"({{}})::{SAMPLES[target][0]}", (s,)) for s in sources]
    for prefix in NAMES.keys() - set("jhyw"):
        alike = [group for group in (NUMBERS, "xvc", "dmz") if prefix in list(group)] or [[prefix]]
        for other in alike[0]:
            found["boolean"] += [(f"({{}} {sign} {{}})", (prefix, other)) for sign in "=<"]
        for other in alike[0][: list(alike[0]).index(prefix) + 1]:
            found[NAMES[prefix]] += [(template, (prefix, other)) for template in SYNTAX]
            found[NAMES[prefix]].append(("CASE WHEN {} THEN {} ELSE {} END", ("b", other, prefix)))
    return {name: sorted(entries) for name, entries in found.items()}


def expression(seed, depth=3):
    """A nest, and the template and the operands of each call in it."""
    chance, calls = random.Random(seed), []
    prefix = chance.choice([*NUMBERS, *"xxxbbnudmp", "ai", "ax"])
    return _of_type(chance, prefix, depth, calls), calls


def _of_type(chance, prefix, depth, calls):
    choices = productions().get(NAMES[prefix])
    if depth and choices and chance.random() < 0.55 + 0.15 * depth:
        template, prefixes = chance.choice(choices)
        operands = [_of_type(chance, operand, depth - 1, calls) for operand in prefixes]
        calls.append((template, operands))
        return template.format(*operands)
    if prefix in "inx" and chance.random() < 0.25:
        value = chance.choice(SAMPLES[prefix][1])
        return "'" + value.replace("'", "''") + "'" if prefix == "x" else f"({value})"
    return f"{prefix}{chance.randint(1, 3)}"
