from contextlib import suppress

import pytest

from lineage.model import Diagnostics, LineageError
from lineage.readers.definitions import SourceFile
from lineage.readers.yaml import read_documents
from tests.fuzzing import fuzz, mutate_text

SAMPLE = """\
base: &base {name: é😀, flag: yes}
merged:
  <<: *base
  folded: >
    a +
    'b  c'
  plain: a +
    b
  list: [1, "two
    lines", null, *base]
---
- !!str 1
"""


def read(text):
    return read_documents(SourceFile("m.yaml", text), Diagnostics())


def test_sql_keeps_the_line_breaks_that_yaml_folds():
    merged = read(SAMPLE)[0].mapping()["merged"].mapping()
    assert merged["folded"].sql() == "    a +\n    'b  c'"
    assert merged["plain"].sql() == "a +\n    b"
    assert merged["flag"].flag()


def test_a_control_character_is_named_with_its_line():
    with pytest.raises(LineageError, match=r"m\.yaml:2: .*U\+001B"):
        read("a: éééééé\nb: \x1b\n\n\n")


def test_a_no_break_space_is_named():
    with pytest.raises(LineageError, match="no-break space on line 2"):
        read("a: 1\nb:\xa02\nc: 3\n")


def visit(value):
    for ask in (value.text, value.sql, value.flag, value.mapping):
        with suppress(LineageError):
            ask()
    with suppress(LineageError):
        list(map(visit, value.items()))
    with suppress(LineageError):
        list(map(visit, (each for pair in value.pairs() for each in pair)))


def test_fuzz():
    def check(text):
        with suppress(LineageError):
            list(map(visit, read(text)))

    tokens = ["<<: ", "&base ", "*base", "? ", "!!map ", "!!null ", "!x ", "%YAML 1.1\n", "\\U"]
    fuzz(check, [SAMPLE], mutate_text, rounds=500, tokens=tokens)
