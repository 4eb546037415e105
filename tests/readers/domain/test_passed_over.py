"""A part of a definition that is passed over keeps its table from being built without it."""

import pytest

import lineage

MODEL = """
shop:
  tables:
    sales: {columns: [item, {amount: {type: INT}}], primary_key: [item]}
    large:
      create: {type: view, from: [sales]}
      columns: [item, amount]
"""
PASSED_OVER = [
    ("primary_key", "primary_kye", "sales"),
    ("type: INT", "type: INT, tag: [pii]", "sales"),
    ("type: INT", "type: INT, sorce: net", "sales"),
    ("type: INT", "type: INT, cast: {'*': 'abs({column_name})'}", "sales"),
    ("from: [sales]", "from: sales, where: amount > 5", "large"),
    ("from: [sales]", "from: sales, group_by: [item, amount]", "large"),
    ("from: [sales]", "from: [sales, sales_2024]", "large"),
]
HARMLESS = [
    ("type: INT", "type: INT, descripton: Net"),
    ("type: INT", "type: INT, steward: Finance"),
    ("from: [sales]", "from: [sales, sales_2024*]"),
]


def run(tmp_path, old, new):
    (tmp_path / "sales.csv").write_text("item,amount\nA,5\n")
    project = lineage.load_project({"model.yaml": MODEL.replace(old, new)})
    return lineage.run(project, tmp_path / "shop.duckdb", tmp_path)


@pytest.mark.parametrize(("old", "new", "table"), PASSED_OVER)
def test_a_run_refuses(tmp_path, old, new, table):
    project = lineage.load_project({"model.yaml": MODEL.replace(old, new)})
    assert [gap.writes for gap in project.gaps] == [(table,)]
    assert len(project.warnings) == 1
    with pytest.raises(lineage.LineageError, match=table):
        run(tmp_path, old, new)
    assert not (tmp_path / "shop.duckdb").exists()


@pytest.mark.parametrize(("old", "new"), HARMLESS)
def test_what_decides_no_row_stops_nothing(tmp_path, old, new):
    assert run(tmp_path, old, new).accounts["large"].kept == 1
