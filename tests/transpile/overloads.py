"""Every overload that has a rule for DuckDB, as a template over the columns of `t`."""

import re
from functools import cache
from itertools import product

from lineage.sql.calls import VOLATILITY
from lineage.sql.types.builtin_functions import AGGREGATES, catalog, overloads
from lineage.transpile.duckdb import RULES
from tests.transpile.samples import SAMPLES

PREFIXES = {datatype.partition("(")[0]: [prefix] for prefix, (datatype, _) in SAMPLES.items()}
PREFIXES |= {"numeric": ["n", "u"]}
ANY = ["i", "x", "n", "b", "c", "f", "d"]
WINDOWS = "row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value"
# These need literals, a window or a context of their own, and the cases have them.
IN_CASES = {
    *WINDOWS.split(),
    *VOLATILITY,
    *"nth_value percentile_cont percentile_disc mode any_value row_to_json ~ ~* text".split(),
    *"extract date_part date_trunc timezone to_char to_date format encode convert_to".split(),
    *"string_agg generate_series json_each jsonb_each json_each_text jsonb_each_text".split(),
    *"<< >> make_interval json_build_object jsonb_build_object".split(),
}
INEXACT = {"sqrt", "ln", "log", "log10", "exp", "power", "pow", "cbrt", "tan", "sinh", "cosh"}


def templates():
    """Yield a name, a template with `{}` for each operand, and the operands' prefixes."""
    for name in catalog():
        if name in IN_CASES or name.startswith(("hll", "regexp")):
            continue
        for parameters, _ in overloads(name):
            if parameters and parameters[-1].endswith("..."):
                parameters = (*parameters[:-1], *[parameters[-1][:-3]] * 2)
            is_special = name in ("substring", "to_timestamp") and parameters[1:2] == ("text",)
            if RULES.find(name, parameters) and not (is_special or "hll" in parameters):
                holes = ["{}"] * len(parameters)
                for prefixes in _prefixes(parameters):
                    yield name, _spelt(name, holes), prefixes


def _spelt(name, holes):
    if name[0].isalpha():
        return f"{name}({', '.join(holes)})"
    return f"({' '.join([*holes[:-1], name, holes[-1]])})"


def _prefixes(parameters):
    has_array = any(p in ("anyarray", "anycompatiblearray") for p in parameters)
    is_open = any(p.startswith("any") for p in parameters)
    for element in (["i", "x"] if has_array else ANY) if is_open else [""]:
        choices = [
            PREFIXES.get(p) or ["a" * (p in ("anyarray", "anycompatiblearray")) + element]
            for p in parameters
        ]
        yield from product(*choices)


def calls():
    """Yield each overload's name, its template and the columns for that."""
    for name, template, prefixes in templates():
        yield name, template, [f"{prefix}{at % 3 + 1}" for at, prefix in enumerate(prefixes)]


def expressions():
    """Yield each overload on columns, whether it is an aggregate, and whether it is exact."""
    for name, template, columns in calls():
        is_statistic = name.startswith(("std", "var", "corr", "cov", "regr"))
        yield template.format(*columns), name in AGGREGATES, not (name in INEXACT or is_statistic)


@cache
def parts():
    """The template and the columns of each expression."""
    return {template.format(*columns): (template, columns) for _, template, columns in calls()}


def is_estimate(call):
    """Whether DuckDB has only its first digits, so that it must be rounded."""
    return bool(re.match(r"(ln|log|log10|exp)\([nu]1", call))
