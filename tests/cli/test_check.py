import pytest

RAW = """
d:
  tables:
    t:
      description: Visits
      columns:
        - state: {description: Where}
        - dx: {description: Diagnosis, tags: [pii]}
        - spare
"""
SILVER = "CREATE VIEW silver.s AS SELECT state, dx FROM t;\n"
GOLD = "CREATE VIEW gold.g AS SELECT state, count(*) AS n FROM silver.s GROUP BY state;"
STEERED = GOLD.replace("*", "CASE WHEN dx = 'B20' THEN 1 END")
FILTERED = GOLD.replace("GROUP", "WHERE dx = 'B20' GROUP")
BACKWARDS = GOLD + "CREATE VIEW silver.x AS SELECT n FROM gold.g"
CHANGED = "CREATE VIEW bronze.x AS SELECT upper(state) FROM t"


@pytest.fixture
def check(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()

    def run(*arguments, sql=GOLD):
        (tmp_path / "models/raw.yaml").write_text(RAW)
        (tmp_path / "models/views.sql").write_text(SILVER + sql)
        return cli("check", *arguments)

    return run


def test_report(check):
    assert check().stdout == """\
Described           tables             columns  coverage
bronze              1 of 1              2 of 3     66.6%
silver              0 of 1              2 of 2    100.0%
gold                0 of 1              1 of 2     50.0%
all                 1 of 3              5 of 7     71.4%

Bronze columns that nothing reads: 1
  t: spare

No errors, no warnings.
"""  # fmt: skip


def test_lists(check):
    assert check("--unread").stdout == "t.spare\n"
    assert check("--undescribed").stdout == "t.spare\ngold.g.n\n"


def test_every_fault_comes_in_one_batch(check):
    result = check(sql="CREATE VIEW a AS SELECT stat FROM t;\nCREATE VIEW b AS SELECT (;")
    assert result.exit_code == 1
    assert "views.sql:2: error" in result.stderr
    assert "views.sql:3: error" in result.stderr


@pytest.mark.parametrize(
    ("option", "sql", "status", "said"),
    [
        ("--min-coverage=71", GOLD, 0, ""),
        ("--min-coverage=72", GOLD, 1, "5 of 7 columns have a description"),
        ("--min-coverage=101", GOLD, 2, "--min-coverage"),
        ("--forbid-tag=pii:gold", GOLD, 0, ""),
        ("--forbid-tag=PII:Silver", GOLD, 1, "t.dx flows into silver.s.dx"),
        ("--forbid-tag=pii:gold", STEERED, 1, "t.dx steers gold.g.n"),
        ("--forbid-tag=pii:gold", FILTERED, 1, "decides the rows of gold.g"),
        ("--forbid-tag=pi:gold", GOLD, 1, 'did you mean "pii"?'),
        ("--forbid-tag=pii", GOLD, 2, "as in pii:gold"),
        ("--layer-rules", GOLD, 0, ""),
        ("--layer-rules", GOLD.replace("silver.s", "t"), 1, "gold.g is Gold, but reads t (Bronze)"),
        ("--layer-rules", BACKWARDS, 1, "reads gold.g (Gold)"),
        ("--layer-rules", "CREATE VIEW bronze.x AS SELECT state FROM t", 0, ""),
        ("--layer-rules", CHANGED, 1, "changes what it reads"),
    ],
)
def test_limits(check, option, sql, status, said):
    result = check(option, sql=sql)
    assert result.exit_code == status
    assert said in result.stderr
    assert check(sql=sql).exit_code == 0
