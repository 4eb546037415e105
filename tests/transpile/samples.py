"""The table `t` that expressions are tried on: three columns of awkward values for each type."""

import random

_TEXTS = [
    *["", " ", "a", "ab", "abc", "ABC", " ab ", "a,b,,c", "a_c", "a%", "a\\b", "o'k", 'q"t', ","],
    *[
        "hello big world",
        "x\ny",
        "\tab\u00a0",
        "n\u0303€😀",
        "12",
        " -7 ",
        "2.5",
        "NULL",
        "b",
        "aab",
    ],
]

# A column is named by its prefix and 1, 2 or 3.
SAMPLES = {
    "s": ("smallint", [0, 1, -1, 2, 3, 7, -7, 12, 200, 32767, -32768]),
    "i": ("integer", [0, 1, -1, 2, -2, 3, 5, 7, -7, 10, 12, 31, 100, 2020, 21385]),
    "g": (
        "bigint",
        [0, 1, -1, 2, 7, -9, 10000, 21385000, 2147483647, -2147483648, 9007199254740993],
    ),
    "n": (
        "numeric(12,3)",
        [0, 1, -1, 0.5, -0.5, 1.5, 2.5, -2.5, 0.001, 3, 12.345, -99.995, 1234567.891],
    ),
    "u": (
        "numeric",
        [0, 1, -2, 0.5, 2.5, -3.5, 0.0001, 1.23456, 21385, 10000, 0.333333333, 98765432.1],
    ),
    "r": ("real", [0, 1, -1, 0.1, 0.5, 2.5, -2.5, 3.5, 1234567, 1e-5, 100000]),
    "f": (
        "double precision",
        [0, 1, -1, 0.1, 0.25, 0.5, 2.5, -2.5, 3.5, 2.7, 1e15, 1e-7, 123456.789],
    ),
    "x": ("text", _TEXTS),
    "v": ("varchar(20)", _TEXTS),
    "c": ("char(4)", ["", "a", "ab", "abc", " ab", "abcd", "12"]),
    "b": ("boolean", ["true", "false"]),
    "d": (
        "date",
        [
            "2020-01-31",
            "2020-02-29",
            "2021-01-03",
            "1999-12-31",
            "2000-01-01",
            "1935-06-12",
            "2019-03-31",
        ],
    ),
    "k": ("time", ["00:00:00", "10:20:30", "23:59:59.999999", "12:00:00.5"]),
    "m": (
        "timestamp",
        [
            *["2020-01-31 00:00:00", "2020-02-29 23:59:59.5", "2021-01-03 12:04:05.123456"],
            *["1969-12-31 23:59:58.75", "2000-01-01 00:30:00", "2019-03-31 13:00:00"],
        ],
    ),
    "z": (
        "timestamptz",
        ["2020-03-08 07:30:00+00", "2020-11-01 01:30:00-05", "1999-12-31 23:00:00.25+05:30"],
    ),
    "p": (
        "interval",
        [
            "0 days",
            "1 day",
            "1 mon",
            "-1 year -2 mons 3 days -04:05:06.5",
            "36 hours",
            "14 mons 40 days 00:00:01",
        ],
    ),
    "ai": ("integer[]", ["{}", "{1}", "{1,2,3}", "{3,NULL,1}", "{2,2,7}", "{NULL}"]),
    "ax": ("text[]", ["{}", "{a}", "{a,b,ab}", '{"",NULL,"a b","q\\"t","null"}', "{b,a}", "{a,1}"]),
    "j": (
        "jsonb",
        [
            *['{"a": 1, "b": "x"}', '{"a": [1, "b", null], "ab": true}', '{"12": 2.5, "a": null}'],
            *['[1, "a", 2.5]', "[]", "{}", '{"a": {"b": "deep"}}', '["a", null, false]'],
        ],
    ),
    "h": ("json", ['{"b": "x", "a": 1}', '{"ab": [1, "b"], "a": null}', '["a", 2.5, true]', "7"]),
    "y": ("bytea", ["", "abc", "\\x00ff"]),
    "w": ("uuid", ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "00000000-0000-0000-0000-000000000001"]),
}
COLUMNS = {f"{prefix}{n}": kind for prefix, kind in SAMPLES.items() for n in (1, 2, 3)}
CREATE = f"CREATE TABLE t (id integer, {', '.join(f'{c} {t}' for c, (t, _) in COLUMNS.items())})"


def fill(rows, leaving_out=None):
    """The query for t's rows. Each column shows each of its values, and NULL, in its own order."""
    chance, columns = random.Random(1), []
    for name, (datatype, values) in COLUMNS.items():
        texts = ", ".join("'" + str(value).replace("'", "''") + "'" for value in values)
        places = list(range(1, len(values) + 2))
        order = [p for _ in range(rows) for p in chance.sample(places, len(places))][:rows]
        if datatype != leaving_out:
            columns.append(f"CAST((ARRAY[{texts}])[(ARRAY{order})[id]] AS {datatype}) AS {name}")
    return f"SELECT id, {', '.join(columns)} FROM generate_series(1, {rows}) AS id"
