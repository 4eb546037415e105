"""Reading the macros of a package, from its macros/*.sql."""

import re
from functools import cache
from importlib.resources import files
from textwrap import dedent
from typing import NamedTuple

_MACRO = re.compile(r"^([\w.]+)\(([\w, .]*)\) AS\s(.*?);$", re.MULTILINE | re.DOTALL)


class Macro(NamedTuple):
    name: str
    parameters: str
    body: str


@cache
def macros_of(package: str) -> tuple[Macro, ...]:
    folder = files(package).joinpath("macros")
    text = "".join(file.read_text(encoding="utf-8") for file in folder.iterdir())
    text = re.sub(r"(?m)^ *--.*\n", "", text)
    return tuple(Macro(m[1], m[2], dedent(m[3]).strip()) for m in _MACRO.finditer(text))


def helpers() -> tuple[Macro, ...]:
    """Those that templates call as `lineage.name(...)`."""
    return macros_of(__package__)
