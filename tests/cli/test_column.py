import json

import click
import pytest

MODEL = """\
CREATE TABLE t (id int, age int, cost int);
COMMENT ON COLUMN t.age IS 'In years';
CREATE VIEW s AS SELECT id, cost * 2 AS cost, age FROM t WHERE age > 17;
CREATE VIEW v AS SELECT cost AS a, CASE WHEN age > 64 THEN cost END AS b FROM s;
CREATE VIEW w AS SELECT a + b AS total FROM v;
"""


@pytest.fixture
def column(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, model=MODEL):
        (tmp_path / "m.sql").write_text(model)
        return cli("column", "-m", "m.sql", *arguments)

    return run


def test_upstream(column):
    assert column("TOTAL", "--all").stdout == """\
w.total  integer · silver
│ m.sql:5
│ from 1 raw column: t.cost
│ = a + b
├── v.a  integer · silver  transformation
│   │ = cost
│   └── s.cost  integer · silver  identity
│       │ = cost * 2
│       └── t.cost  integer · bronze  transformation
└── v.b  integer · silver  transformation
    │ = CASE WHEN age > 64 THEN cost END
    ├── s.cost  integer · silver  transformation  ↑ see above
    └╌╌ s.age  integer · silver  conditional
        └── t.age  integer · bronze  identity

── the value flows   ╌╌ it only steers
"""  # fmt: skip


def test_the_tree_follows_the_value_and_folds_copies(column):
    copies = (f"CREATE VIEW c{n + 1} AS SELECT b FROM c{n};" for n in range(3))
    model = f"{MODEL}CREATE VIEW c0 AS SELECT b FROM v;{''.join(copies)}"
    assert column("c3.b", model=model).stdout == """\
c3.b  integer · silver
│ m.sql:6
│ from 1 raw column: t.cost
└── c2.b  integer · silver  identity  and 2 more copies
    └── v.b  integer · silver  identity
        │ = CASE WHEN age > 64 THEN cost END
        └── s.cost  integer · silver  transformation
            │ = cost * 2
            └── t.cost  integer · bronze  transformation

It is also steered by 2 tables; --all shows how:
  s: age
  t: age
"""  # fmt: skip
    for whole in (("--all",), ("--format", "json")):
        assert all(name in column("c3.b", *whole, model=model).stdout for name in ("c1", "age"))


def test_downstream_says_what_it_only_steers(column):
    assert column("t.age", "--downstream").stdout.endswith("""\
└── s.age  integer · silver  identity

It also steers 3 tables; --all shows how:
  s: (rows)
  v: b, (rows)
  w: total, (rows)
""")  # fmt: skip


def test_downstream_of_a_filter_shows_the_rows(column):
    assert column("t.age", "--downstream", "--depth", 1, "--all").stdout == """\
t.age  integer · bronze
│ In years
│ m.sql:1
├── s.age  integer · silver  identity  … goes on
└╌╌ rows of s  silver  filter  … goes on
      WHERE age > 17

── the value flows   ╌╌ it only steers
"""  # fmt: skip


def test_json_holds_only_the_path(column):
    found = json.loads(column("v.a", "--format", "json").stdout)
    columns = [f"{t['name']}.{c['name']}" for t in found["tables"] for c in t["columns"]]
    assert (columns, len(found["edges"])) == (["s.cost", "t.cost", "v.a"], 2)


@pytest.mark.parametrize("output_format", ["csv", "dot", "svg", "mermaid"])
def test_other_formats_hold_only_the_path(column, output_format):
    text = column("s.cost", "--downstream", "--depth", 1, "--format", output_format).stdout
    assert "cost" in text
    assert "total" not in text


def test_colour_changes_no_text_and_users_text_is_inert(column, monkeypatch):
    model = "CREATE VIEW v AS SELECT '\x1b[2J\n[red]' || '" + "long " * 100 + "end' AS c"
    plain = column("c", model=model).stdout
    assert "\x1b" not in plain
    assert f"'\\x1b[2J\\n[red]' || '{'long ' * 100}end'" in plain
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.delenv("NO_COLOR", raising=False)
    coloured = column("c", model=model).stdout
    assert click.unstyle(coloured) == plain != coloured


def test_uncertain_edges_are_marked(column):
    result = column("v.x", model="CREATE VIEW v AS SELECT x FROM a, b")
    assert result.stdout.count("external  identity (uncertain)") == 2


def test_a_ladder_prints_each_step_once(column):
    steps = (
        f"CREATE VIEW v{n + 1} AS SELECT a + b AS a, a - b AS b FROM v{n};" for n in range(1100)
    )
    text = column("v1100.a", model="CREATE TABLE v0 (a int, b int);" + "".join(steps)).stdout
    assert (text.count("= a + b"), text.count("= a - b")) == (1100, 1099)
    assert max(map(len, text.splitlines())) < 120


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["totl"], 1, 'did you mean "w.total"?'),
        (["cost"], 1, "s.cost"),
        (["total", "--depth", "-1"], 2, "--depth"),
    ],
)
def test_refusals(column, arguments, status, said):
    result = column(*arguments)
    assert (result.exit_code, result.stdout) == (status, "")
    assert said in result.stderr
