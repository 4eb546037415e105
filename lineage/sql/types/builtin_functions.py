"""PostgreSQL's own functions, operators and time zones, and which overload it picks.

signatures.txt lists them, as read from the catalog of PostgreSQL 15 with the hll extension.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from lineage.model import DataType, array_of
from lineage.sql.types.coercion import CATEGORIES, PREFERRED, coerces, common_type, unsized


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


PARSED_BY_SQLGLOT = _names("""
    abs all any array array_agg avg cast coalesce count cume_dist dense_rank exists extract
    first_value greatest grouping if lag last_value lead least lower max min mode nth_value ntile
    nullif percent_rank percentile_cont percentile_disc rank row_number sum unnest upper
""")
"""Calls that sqlglot reads and writes back faithfully. Any other call stays as it was written."""

NEWER_AGGREGATES = _names("""
    json_agg_strict json_arrayagg json_object_agg_strict json_object_agg_unique
    json_object_agg_unique_strict json_objectagg jsonb_agg_strict jsonb_object_agg_strict
    jsonb_object_agg_unique jsonb_object_agg_unique_strict
""")
"""Since PostgreSQL 16."""

AGGREGATES = NEWER_AGGREGATES | _names("""
    any_value array_agg avg bit_and bit_or bit_xor bool_and bool_or corr count covar_pop covar_samp
    every hll_add_agg hll_union_agg json_agg json_object_agg jsonb_agg jsonb_object_agg max min
    range_agg range_intersect_agg regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope
    regr_sxx regr_sxy regr_syy stddev stddev_pop stddev_samp string_agg sum var_pop var_samp
    variance xmlagg
""")

SET_RETURNING = _names("""
    generate_series generate_subscripts json_array_elements json_array_elements_text json_each
    json_each_text json_object_keys json_populate_recordset json_to_recordset jsonb_array_elements
    jsonb_array_elements_text jsonb_each jsonb_each_text jsonb_object_keys jsonb_path_query
    jsonb_path_query_tz jsonb_populate_recordset jsonb_to_recordset regexp_matches
    regexp_split_to_table string_to_table unnest
""")


_SYNTAX = _names("""
    json json_array json_exists json_query json_scalar json_serialize json_table json_value row
    some trim xmlserialize
""")


def is_builtin(name: str) -> bool:
    return name in catalog() or name in PARSED_BY_SQLGLOT or name in AGGREGATES or name in _SYNTAX


_ELEMENTS = frozenset({"anyelement", "anynonarray", "anycompatible"})
_ARRAYS = frozenset({"anyarray", "anycompatiblearray"})
_OPEN = ("unknown", "?")
"""An untyped literal, and a value whose type we do not know."""

# What hll lacks, what is syntax or an operator's own function, and what came after version 15.
_ADDED = """
any_value anyelement>anyelement
current_date >date
current_timestamp >timestamptz
hll_arr_agg anyarray>hll
localtime >time
localtimestamp >timestamp
starts_with text,text>boolean
"""


class Overload(NamedTuple):
    parameters: tuple[str, ...]
    result: str


class Signature(NamedTuple):
    """An overload, applied to some operands."""

    overload: Overload
    parameters: tuple[DataType | None, ...]
    """What each operand is converted to."""
    result: DataType | None


@cache
def catalog() -> Mapping[str, str]:
    text = files(__package__).joinpath("signatures.txt").read_text(encoding="utf-8") + _ADDED
    return dict(line.partition(" ")[::2] for line in text.splitlines() if line)


@cache
def overloads(name: str) -> tuple[Overload, ...]:
    parts = (entry.rpartition(">") for entry in catalog().get(name, "").split(";") if entry)
    return tuple(Overload(tuple(filter(None, left.split(","))), right) for left, _, right in parts)


def resolve(name: str, types: Sequence[DataType | None]) -> Signature | None:
    """The signature of a call, or None when no overload fits or several do.

    >>> str(resolve("sum", [DataType("integer")]).result)
    'bigint'
    """
    overload = _choose(name, tuple(map(_key, types)))
    if not overload:
        return None
    return _of_fixed_types(overload) or _applied(overload, types)


@cache
def _of_fixed_types(overload: Overload) -> Signature | None:
    """The signature, if it is the same for all operands."""
    is_fixed = not any(name.startswith("any") for name in overload.parameters)
    return _applied(overload, [None] * len(overload.parameters)) if is_fixed else None


def _applied(overload: Overload, types: Sequence[DataType | None]) -> Signature:
    pairs = list(zip(overload.parameters, types, strict=True))
    bound = [
        given.element if given and wanted in _ARRAYS and given.name == "array" else given
        for wanted, given in pairs
        if wanted in _ARRAYS or wanted in _ELEMENTS
    ]
    element = unsized(common_type(bound)) if bound else None
    parameters = (given if wanted == "any" else _type(wanted, element) for wanted, given in pairs)
    return Signature(overload, tuple(parameters), _type(overload.result, element))


def _key(datatype: DataType | None) -> str:
    if not datatype:
        return "?"
    return f"{_key(datatype.element)}[]" if datatype.name == "array" else datatype.name


def _type(name: str, element: DataType | None) -> DataType | None:
    if name in _ELEMENTS:
        return element
    if name in _ARRAYS:
        # PostgreSQL has one type for arrays of any depth.
        return element if element and element.name == "array" else array_of(element)
    return array_of(DataType(name[:-2])) if name.endswith("[]") else DataType(name)


@cache
def _choose(name: str, given: tuple[str, ...]) -> Overload | None:
    found = [_spread(overload, len(given)) for overload in overloads(name)]
    found = [
        overload
        for overload in dict.fromkeys(found)
        if len(overload.parameters) == len(given) and all(map(_accepts, overload.parameters, given))
    ]
    found = [overload for overload in found if _is_consistent(overload, given)]
    if "?" in given and len({overload.result for overload in found}) > 1:
        return None
    known = {key for key in given if key not in _OPEN}
    alike = tuple(known) * len(given) if len(known) == 1 else ()
    is_operator = not name[0].isalpha()
    if is_operator and (same := [o for o in found if o.parameters == alike]):
        return same[0]
    found = _best(found, given, lambda wanted, key: wanted == key)
    found = _best(found, given, lambda wanted, key: wanted == key or _is_preferred(wanted, key))
    for at, key in enumerate(given):
        if key in _OPEN and len(found) > 1:
            found = _for_literal(found, at)
    if len(found) > 1 and alike:
        found = [o for o in found if all(map(_accepts, o.parameters, alike))]
        found = [overload for overload in found if _is_consistent(overload, alike)]
    return found[0] if len(found) == 1 else None


def _spread(overload: Overload, count: int) -> Overload:
    *fixed, last = overload.parameters or ("",)
    if not last.endswith("..."):
        return overload
    return Overload((*fixed, *[last[:-3]] * max(count - len(fixed), 1)), overload.result)


def _accepts(wanted: str, key: str) -> bool:
    if key in _OPEN or wanted in ("any", "anyelement", "anycompatible"):
        return True
    if wanted in _ARRAYS or wanted == "anynonarray":
        return key.endswith("[]") == (wanted in _ARRAYS)
    if wanted.endswith("[]") and key.endswith("[]"):
        return _accepts(wanted[:-2], key[:-2])
    return coerces(key, wanted)


def _is_consistent(overload: Overload, given: tuple[str, ...]) -> bool:
    """No element of an array is an array."""
    pairs = zip(overload.parameters, given, strict=True)
    has_array = any(wanted in _ARRAYS for wanted in overload.parameters)
    return not (has_array and any(w in _ELEMENTS and key.endswith("[]") for w, key in pairs))


def _is_preferred(wanted: str, key: str) -> bool:
    return wanted in PREFERRED and CATEGORIES.get(key) == CATEGORIES[wanted]


def _best(
    found: list[Overload], given: tuple[str, ...], counts: Callable[[str, str], bool]
) -> list[Overload]:
    scores = [sum(map(counts, overload.parameters, given)) for overload in found]
    return [overload for overload, score in zip(found, scores, strict=True) if score == max(scores)]


def _for_literal(found: list[Overload], at: int) -> list[Overload]:
    """An untyped literal leans to text, and then to the preferred type of its category."""
    categories = {CATEGORIES.get(overload.parameters[at]) for overload in found}
    if "string" in categories:
        found = [o for o in found if CATEGORIES.get(o.parameters[at]) == "string"]
    elif len(categories) > 1:
        return found
    return [overload for overload in found if overload.parameters[at] in PREFERRED] or found


_UNCLEAR = {"CET", "EET", "MET", "WET", "EST", "MST", "HST", "Factory", "localtime"}
"""Some engine takes each of these for an abbreviation with a fixed offset, or does not have it."""


@cache
def zones() -> Mapping[str, str]:
    """Each name as IANA spells it, under its lower case.

    >>> zones()["japan"], "cet" in zones(), "+02:00" in zones()
    ('Japan', False, False)
    """
    from zoneinfo import available_timezones

    return {name.lower(): name for name in sorted(available_timezones() - _UNCLEAR)}
