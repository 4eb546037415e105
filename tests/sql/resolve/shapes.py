"""Very deep and very wide models. In each, the view `v` comes from the table `t0`."""

_FIRST = "CREATE TABLE t0 (a int, b int);\n"


def _numbered(form, count, separator):
    return separator.join(form.format(n=n, before=n - 1) for n in range(1, count + 1))


_STEP = "CREATE VIEW t{n} AS SELECT a + b AS a, a - b AS b FROM t{before};"
_TWICE = "t{n} AS (SELECT f(x.a + y.b) AS a, b FROM t{before} x FULL JOIN t{before} y USING (b))"
_STACKED = "t{n} AS (SELECT * FROM t{before} UNION SELECT b, a + 1 FROM t{before} WHERE a > 0)"
_BRANCH = "SELECT a + {n} AS a FROM t0 WHERE b = {n}"

SHAPES = {
    name: _FIRST + text
    for name, text in {
        "ladder of 200 views": _numbered(_STEP, 200, "\n") + "CREATE VIEW v AS TABLE t200",
        "50 CTEs joined twice": f"CREATE VIEW v AS WITH {_numbered(_TWICE, 50, ',')} TABLE t50",
        "50 CTEs united twice": f"CREATE VIEW v AS WITH {_numbered(_STACKED, 50, ',')} TABLE t50",
        "1,000 branches": f"CREATE VIEW v AS {_numbered(_BRANCH, 1000, ' UNION ')}",
        "1,000 inserts": "CREATE TABLE v (a int);"
        + _numbered(f"INSERT INTO v {_BRANCH}", 1000, ";"),
        "2,000 terms": f"CREATE VIEW v AS SELECT {_numbered('a * {n}', 2000, '+')} AS a FROM t0",
    }.items()
}
