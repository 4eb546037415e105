"""Each model marks with `#!` the one line that is reported, and words of the message or the fix."""

import pytest

from tests.readers.domain.support import diagnostics, texts

VIEW = "t:\n  create: {type: view, from: raw.visits_1}\n  columns:\n  - id\n"
UNION = "t:\n  create: {type: view, from: raw.visits_*}\n  columns:\n  - id\n"
LOADED = "t:\n  columns:\n  - id\n"

ERRORS = [
    LOADED + "  - ID  #! repeated",
    LOADED + "  - a:\n    type: INT  #! indent the keys",
    LOADED + "  - a: INT INT(  #! not a type",
    LOADED + "  - a: INT PRIMARY KEY  #! cannot carry PRIMARY KEY",
    LOADED + "  - a: {type: INT, Type: DATE}  #! repeated",
    LOADED + '  - a: {source: {type: comput}}  #! did you mean "compute"',
    LOADED + '  - a: {source: {type: generated}}  #! lacks the key "code"',
    LOADED + "  - a: {source: {type: generated, code: id + 1}}  #! GENERATED ALWAYS AS",
    LOADED + '  - a: {source: {type: generated, code: GENERATED ALWAYS AS (idd)}}  #! mean "id"',
    LOADED + "  - a: {source: {type: compute, columns: [x], code: '{2}'}}  #! uses {2}",
    LOADED + "  - a: {source: {type: compute, parameters: [idd], code: '{1}'}}  #! \"idd\"",
    LOADED + "  - a: {source: {type: multi_column, pattern: 'x{}'}}  #! needs a range column",
    LOADED + "  - a: {source: [x, y]}  #! made from others",
    LOADED + "  - a: {source: 3}  #! source_columns",
    LOADED + "  - '*'  #! cannot be called",
    LOADED + "  - a[$n=5:1]  #! not a range",
    LOADED + "  - a[$n]  #! not a column wildcard",
    LOADED + "  - a[$n=1:999999999999]  #! more than 10,000",
    LOADED + "  - a[$n=1:6000]\n  - b[$n=1:6000]  #! more than 10,000",
    LOADED + "  encoding: utf-9  #! not a text encoding",
    LOADED + "  delimiter: ab  #! one character",
    LOADED + "  date_format: DD/MM/YYYY  #! strptime",
    LOADED + "  quoting: 7  #! write one of",
    LOADED + "  header: perhaps  #! true or false",
    LOADED + "  layer: platinum  #! bronze",
    LOADED + "  hard_linked: true  #! only a child",
    LOADED + "  indices: {i: {columns: []}}  #! no columns",
    LOADED + "  children:\n    c: {columns: [a]}  #! has no key",
    LOADED + "  invalid.records: {action: ignore}  #! no key to check",
    LOADED + "  invalid.records: {action: insert, target: {}}  #! its own journal",
    LOADED + "  invalid.records: {action: insert, target: {schema: $schema.x}}  #! no key",
    LOADED + "  - reason\n  primary_key: id\n"
    '  invalid.records: {action: insert, target: {table: j}}  #! needs the name "reason"',
    "t:  #! has no columns\n  description: Nothing",
    "t: [a]  #! expected keys with values",
    "t:\n  columns: [a]\n  create: {type: veiw, from: raw.states}  #! view",
    't:\n  columns: [a]\n  create: {type: view}  #! lacks the key "from"',
    "t:\n  create:\n    select: a FROM b  #! cannot follow\n    from: raw.states",
    "t:\n  create:\n    select: |\n      st,\n      nam  #! name\n    from: raw.states",
    "t:\n  columns: [st]\n  create: {from: raw.states, group by: [1]}  #! not a group key",
    "t:\n  columns: [st]\n  create: {from: raw.states, group by: st, nullable group by: a}  #! one",
    "t:\n  columns: [st]\n  create: {from: raw.states WHERE true, group by: st}  #! own WHERE",
    "t:  #! cycle\n  create: {from: raw.states}\n  columns: [n: {source: (SELECT MAX(n) FROM t)}]",
    "t:\n  create: {select: '*', from: raw.states}\n  columns:\n  - nam: {source: None}  #! name",
    VIEW + '  - bron  #! did you mean "born"',
    VIEW + "  - a:\n      source: |\n        id +\n        1 + + )  #! does not parse",
    VIEW + "  - a: {source: '*'}  #! not one value",
    VIEW + "  - a: {source: [st, state]}  #! needs a federation",
    VIEW + "  - a: {source: {type: file}}  #! loaded from files",
    VIEW + "  - a: {source: 'COUNT({identifiers})'}  #! identifier: true",
    VIEW + "  - a: {source: {select: 'st, name', from: raw.states}}  #! one value",
    VIEW + "  primary_key: id\n  invalid.records: {action: ignore}  #! a view cannot",
    UNION + "  - st  #! no column st in raw.visits_2",
    UNION + "  - a: {source: [id, m_1]}  #! more than one candidate",
    UNION + "  - born: {type: INT, cast: {date: '1'}}  #! no cast from character varying",
    UNION + "  - a: {source: m_$k}  #! does not define",
    UNION + "  - a: {source: upper(st)}  #! in parentheses",
    UNION + "  - a:\n      source: (m_2 + 1)  #! m_2",
    "t:\n  columns: [id]\n  create: {from: [raw.visit_*, raw.x*]}  #! no table matches",
    "t:\n  columns: [id]\n  create: {from: [raw.visits_1], exclude: visits_1}  #! every match",
    't:\n  columns: [id]\n  create: {from: [raw.visits_1], group by: id}  #! no "group by"',
]
WARNINGS = [
    LOADED + '  primary key: id  #! did you mean "primary_key"',
    LOADED + '  - a: {descripton: x}  #! did you mean "description"',
    VIEW + "  - st: {type: INT, cast: {'*': '1'}}  #! outside a federation",
    UNION + "  - m_1: {cast: {'*': '1'}}  #! without \"type\"",
    "t:\n  columns: [id]\n  create: {from: [raw.visits_1, raw.visit_2]}  #! raw.visits_2",
]


def marked(tables):
    """The files without their marks, and the line and words of each mark."""
    files = texts(tables)
    lines = [line.partition("  #! ") for line in files["d.yaml"].split("\n")]
    files["d.yaml"] = "\n".join(line for line, _, _ in lines)
    return files, [(number, words) for number, (_, _, words) in enumerate(lines, 1) if words]


def check(tables, severity):
    files, marks = marked(tables)
    found = diagnostics(files)
    assert [(one.severity, str(one.location)) for one in found] == [
        (severity, f"d.yaml:{line}") for line, _ in marks
    ], "\n".join(map(str, found))
    for one, (_, words) in zip(found, marks, strict=True):
        assert one.fix
        assert words in f"{one.message} {one.fix}"


def words_of(tables):
    return tables.partition("#! ")[2].partition("\n")[0]


@pytest.mark.parametrize("tables", ERRORS, ids=words_of)
def test_error(tables):
    check(tables, "error")


@pytest.mark.parametrize("tables", WARNINGS, ids=words_of)
def test_warning(tables):
    check(tables, "warning")


def test_one_batch_without_echoes():
    check(
        """
        t:
          create: {type: view, from: raw.visits_1}
          columns:
            - a: {source: "1 +"}  #! does not parse
            - bron  #! born
            - id: {type: "INT("}  #! not a type
        u:
          create: {type: view, from: t}
          columns: [a, id, idd]  #! "idd"
        broken: {columns: 7}  #! a list
        v: {create: {from: [brok*]}, columns: [x]}
        w: {create: {from: broken}, columns: [x]}
        """,
        "error",
    )


@pytest.mark.parametrize("text", ["d: 1", "d: {tabels: {}}", "d: [tables]"])
def test_not_a_domain(text):
    assert any("is not a domain" in one.message for one in diagnostics({"d.yaml": text}))


@pytest.mark.parametrize(
    "text",
    [
        "d: {tables: &a {t: {columns: [id], primary_key: id, children: *a}}}",
        "d: {tables: {t: {columns: [id], description: &a {a: [*a]}}}}",
        "d: {tables: {t: {columns: ['a[$n=1:2]': {source: &a {name: [*a]}}]}}}",
        "d: {schema: db.s, tables: {t: {columns: [id]}}}",
    ],
)
def test_refused(text):
    assert any(one.severity == "error" for one in diagnostics({"d.yaml": text}))


@pytest.mark.parametrize("opening", [">\n      ", ">-\n      ", "", '"'])
def test_a_fault_in_folded_sql_has_its_own_line(opening):
    source = f"{opening}id || 'a  b' ||\n\n      id ||\n      idd" + '"' * (opening == '"')
    files = texts(f"{VIEW}  - a:\n     source: {source}")
    (found,) = diagnostics(files)
    assert "idd" in files["d.yaml"].split("\n")[found.location.line - 1]
