"""Regular expressions and letters, judged by a PostgreSQL that knows the letters beyond ASCII."""

import os
import random
from itertools import product

import pytest

from lineage.model import LineageError
from tests.transpile.documents import PATTERN_QUERIES, knowing_letters
from tests.transpile.judge import Judge

SEEDS = int(os.environ.get("LINEAGE_RANDOM_EXPRESSIONS", 150))
SHORT_TEXTS = ["".join(text) for size in range(5) for text in product("aé,", repeat=size)]


@pytest.fixture(scope="module")
def judge(new_postgres):
    found = Judge(knowing_letters(new_postgres()))
    yield found
    found.postgres.close()


@pytest.mark.parametrize("query", PATTERN_QUERIES, ids=lambda query: query.split("\n")[-1][7:50])
def test_query(judge, query):
    assert judge.query_faults(query) == []


@pytest.mark.parametrize("name", ["alpha", "upper", "lower", "punct", "space", "digit", "cntrl"])
def test_each_member_of_a_class(judge, name):
    """Of the blocks that later versions of Unicode have left alone."""
    codes = "generate_series(1, 12000) AS n WHERE n < 1500 OR n BETWEEN 8192 AND 8380 OR n > 11904"
    assert judge.query_faults(f"SELECT n, chr(n) ~ '[[:{name}:]]' FROM {codes} ORDER BY n") == []


@pytest.mark.parametrize(
    ("call", "named"),
    [
        ("substring(x1 FROM 'a?(ab)?')", "another part of 'ab'"),
        ("regexp_replace(x1, '(a|b).*?,', '')", "another part of"),
        ("regexp_match(x1, '^(a?(?:ab)?)(b?)$')", "another part of 'ab'"),
        ("regexp_match(x1, '(a+)+')", "another part of 'aa'"),
        ("regexp_match(x1, '(?:(a)|b)*')", "only some rounds"),
    ],
)
def test_a_pattern_that_would_take_other_text_is_refused(judge, call, named):
    assert named in judge.refusal(f"SELECT {call} FROM t").message


def random_pattern(chance, depth=2):
    def part():
        if chance.random() < 0.1:
            return chance.choice(["^", "$", r"\y", r"\Y"])
        atom = chance.choice(["a", "é", ",", ".", r"\w", "[^a]"])
        if depth and chance.random() < 0.4:
            atom = f"{chance.choice(['(', '(', '(?:'])}{random_pattern(chance, depth - 1)})"
        return atom + chance.choice([*[""] * 7, *"**++??", "*?", "+?", "??", "{2}", "{1,2}"])

    branches = range(chance.choice([1, 1, 1, 2]))
    return "|".join("".join(part() for _ in range(chance.randint(1, 3))) for _ in branches)


def test_random_patterns(judge):
    texts = f"unnest(string_to_array('{'|'.join(SHORT_TEXTS)}', '|')) AS x"
    faults, tried = [], 0
    for seed in range(SEEDS):
        pattern = random_pattern(random.Random(seed))
        calls = f"regexp_match(x, '{pattern}'), regexp_replace(x, '{pattern}', '<\\&>')"
        try:
            found = judge.query_faults(f"SELECT x, {calls} FROM {texts} ORDER BY x")
        except LineageError as refusal:
            assert refusal.diagnostics[0].code == "UnsupportedByTarget"
        else:
            faults += [(pattern, fault) for fault in found[:1]]
            tried += 1
    assert faults == []
    assert tried > SEEDS / 3
