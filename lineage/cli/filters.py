"""Reading a filter of `lineage metrics --where`, such as `entity in a,b`."""

import re

import click

from lineage.compiler.metrics import Predicate

_OPERATORS = {
    ">=": "gte",
    "<=": "lte",
    "!=": "ne",
    "=": "eq",
    ">": "gt",
    "<": "lt",
    " not in ": "not_in",
    " in ": "in",
    " like ": "like",
    " ilike ": "ilike",
    " is null$": "is_null",
    " is not null$": "is_null",
}


def predicate(text: str) -> Predicate:
    """Raises click.BadParameter if the text has none of the operators."""
    for sign, op in _OPERATORS.items():
        if found := re.fullmatch(rf"(?is)\s*(\w+)\s*{sign}(.*)", text):
            parts = found[2].strip().strip("()").split(",") if op.endswith("in") else [found[2]]
            values = [re.sub(r"(?s)^'(.*)'$", r"\1", part.strip()) for part in parts]
            return Predicate(found[1], op, ["not" not in sign] if op == "is_null" else values)
    signs = ", ".join(sign.strip(" $") for sign in _OPERATORS)
    raise click.BadParameter(
        f"write a dimension, one of {signs}, and a value", param_hint="--where"
    )
