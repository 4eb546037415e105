import pytest

from lineage.model import Index
from tests.readers.domain.support import load

COLUMNS = """
    t:
      columns: [id: {index: true}, year, zip: {index: false}, amount, note: TEXT, sketch: HLL]
"""


@pytest.mark.parametrize(
    ("policy", "indexed"),
    [
        ("index: explicit\n", ["id"]),
        ("", ["id", "year"]),
        ("index: selected\n", ["id", "year"]),
        ("index: all\n", ["id", "year", "amount"]),
        ("index: unless excluded\n", ["id", "year", "amount"]),
    ],
)
def test_policy(policy, indexed):
    indexes = load(COLUMNS, policy).tables["d.t"].indexes
    assert indexes == tuple(Index(f"t_{name}_idx", (name,)) for name in indexed)


def test_options():
    table = load("""
        t:
          columns:
            - a: {index: By_A}
            - b: {index: {using: HASH, required_before_loading_data: true}}
            - c: {type: "INT[]", index: true}
          indexes:
            pair: {columns: [A, b], include: c, unique: true}
    """).tables["d.t"]
    assert table.indexes == (
        Index("by_a", ("a",)),
        Index("t_b_idx", ("b",), "hash", before_loading=True),
        Index("t_c_idx", ("c",), "gin"),
        Index("t_pair_idx", ("a", "b"), include=("c",), unique=True),
    )


@pytest.mark.parametrize(
    ("kind", "indexed"), [("view", []), ("materialized view", ["id", "all_m"])]
)
def test_selected_columns_follow_their_inferred_type(kind, indexed):
    select = "id, note, ARRAY[m_1] AS all_m"
    tables = f"t: {{create: {{type: {kind}, select: '{select}', from: raw.visits_1}}}}"
    indexes = load(tables, "index: all\n").tables["d.t"].indexes
    assert [index.columns[0] for index in indexes] == indexed


def test_names_are_unique_in_a_schema():
    tables = load("a_b: {columns: [c]}\na: {columns: [b_c]}", "index: all\n").tables
    assert [tables[name].indexes[0].name for name in ("d.a_b", "d.a")] == [
        "a_b_c_idx",
        "a_b_c_idx_2",
    ]
