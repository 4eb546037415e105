"""Shapes that would take exponential time, or all of the stack, if anything were done twice."""

import json

import pytest

from tests.sql.resolve.shapes import SHAPES


@pytest.mark.parametrize("shape", SHAPES)
def test_resolves_and_prints(shape, cli, tmp_path):
    model = tmp_path / "m.sql"
    model.write_text(SHAPES[shape])
    edges = json.loads(cli("graph", "-m", model, "--format", "json").stdout)["edges"]
    assert any(edge["source_table"] == "t0" for edge in edges)
    tree = cli("column", "-m", model, "v.a")
    assert (tree.exit_code, "t0" in tree.stdout) == (0, True)
