"""The SQL that is too long for a template, as `name(parameters) AS body;` in DuckDB's SQL.

    *.sql             the helpers that templates call as `lineage.name(...)`, on every engine
    duckdb/           helpers that only DuckDB's own rules call
    inline/           what Spark and Trino use in the place of a helper, or of a function of DuckDB
    spark/, trino/    the same, for one engine

DuckDB stores each helper that is called as a macro. Spark and Trino get its body in place.
"""

import re
from functools import cache
from importlib.resources import files
from textwrap import dedent
from typing import NamedTuple

from lineage.transpile.dialect import HELPER_SCHEMA

_COMMENT = re.compile(r"^ *--.*\n", re.MULTILINE)
_MACRO = re.compile(r"^([\w.]+)\(([\w, .]*)\) AS\s(.*?);$", re.MULTILINE | re.DOTALL)


class Macro(NamedTuple):
    name: str
    parameters: tuple[str, ...]
    """One that ends in `...` takes all the operands."""
    body: str


@cache
def macros_in(folder: str) -> tuple[Macro, ...]:
    found = (file for file in (files(__package__) / folder).iterdir() if file.name.endswith(".sql"))
    text = _COMMENT.sub("", "".join(file.read_text(encoding="utf-8") for file in found))
    return tuple(
        Macro(name, tuple(parameters.replace(",", " ").split()), dedent(body).strip())
        for name, parameters, body in _MACRO.findall(text)
    )


def helpers(folder: str = "") -> list[Macro]:
    """Under the names that templates call them by."""
    return [macro._replace(name=f"{HELPER_SCHEMA}.{macro.name}") for macro in macros_in(folder)]
