import os
import random
import re
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest

from lineage.ingest.ambiguous_values import ColumnConventions
from lineage.ingest.parse_dates import to_interval
from lineage.ingest.parse_values import convert
from lineage.ingest.text_records import BadValue
from lineage.model import Loading
from tests.ingest.reading_support import column


def read(written, text, **settings):
    spelling = ColumnConventions(Loading(**settings))
    return convert(pa.array([None, text]), column("c", written).type, spelling)[1].as_py()


# PostgreSQL accepts and refuses the same of these, and reads the same values.
AS_POSTGRES = {
    "smallint": ["32767", "32768", "-32768", "+7", " 7 ", "007", "2.5", "0x1F", "1_0", "-", "1-2"],
    "integer": ["2147483647", "2147483648", "NaN", "x"],
    "bigint": ["-9223372036854775808", "9223372036854775808"],
    "numeric(4,2)": ["99.99", "100", "-.5", "1.", "1.230", "1e1", "1e2", ".", "Infinity"],
    "numeric(38,18)": ["9" * 20, "9" * 21, "9" * 30, "0." + "1" * 18],
    "numeric": ["1.23456789", "-12345678901234567.5", "1e-5"],
    "real": ["0.5", "1e39", "1e-50", "1" + "0" * 39, "-Infinity"],
    "double precision": [
        "0.1",
        "1e308",
        "1.5e-07",
        "+1",
        "1+1",
        "1e309",
        "1e-999",
        "1e",
        "inf",
        "1.2.3",
    ],
    "varchar(3)": ["abc", "abcd", "äöü", "abc  ", " a ", " abc"],
    "boolean": ["t", "TRUE", "yes", "off", "0", " n ", "o", "2"],
    "date": ["2020-02-29", "2021-02-29", "0000-01-01", "20210304", "2021-3-4", "4 Mar 2021", "x"],
    "timestamp": ["2021-03-04", "2021-03-04T05:06:07.25", "2021-03-04 5:06 PM", "2021-03-04 25:00"],
    "timestamptz": ["2021-03-04 05:06:07+02", "2021-03-04T05:06:07Z", "2021-03-04 05:06+05:30"],
    "time": ["05:06", "12:30 AM", "23:59:59.999999", "25:00"],
    "integer[]": ["{1,2}", "{}", "{ 1 , NULL }", "{1,x}", "{1,}", "{1", "1"],
    "text[]": ['{a b,"c,d","NULL",null}', r'{"a\"b",""}', '{"a}', "{a,,b}", "{a, ,b}"],
    "bytea": [r"\x00ff", "abc", r"\x0"],
}
JUDGED_ONLY = {
    "jsonb": ['{"a": [1, 2.50]}', "NaN", "{a: 1}", '"x"', "x", r'"\u0000"', r'"\ud800"'],
    "uuid": ["A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "a0eebc999c0b4ef8bb6d6bb9bd380a11", "a0ee"],
    "interval": ["1 day 02:03:04", "P1Y2M3DT4H5M6S", "-2 hours", "1 parsec", "9999999999 days"],
    "char(2)": ["ab ", "abc"],
}


def test_a_value_fits_as_postgresql_judges_it(postgres):
    import psycopg

    differences = []
    with psycopg.connect(postgres, autocommit=True) as server:
        for written, texts in (AS_POSTGRES | JUDGED_ONLY).items():
            server.execute(f"DROP TABLE IF EXISTS t; CREATE TABLE t (c {written})")
            for text in texts:
                try:
                    theirs = server.execute("INSERT INTO t VALUES (%s) RETURNING c", [text])
                    theirs = theirs.fetchone()[0]
                except psycopg.DataError:
                    theirs = BadValue
                try:
                    ours = read(written, text)
                except BadValue:
                    ours = BadValue
                if ours != theirs and (written in AS_POSTGRES or BadValue in (ours, theirs)):
                    differences.append((written, text, ours, theirs))
    assert differences == []


@pytest.mark.parametrize(
    ("written", "text", "settings", "expected"),
    [
        ("int", "12.0", {}, 12),
        ("int", "1,234,567", {}, 1234567),
        ("int", "1,234", {"decimal_mark": "."}, 1234),
        ("int", "1.234", {"decimal_mark": ","}, 1234),
        ("int", "１２", {}, 12),
        ("int", "  ", {}, None),
        ("numeric", "1.234", {}, Decimal("1.234")),
        ("numeric", "1,234", {"decimal_mark": ","}, Decimal("1.234")),
        ("numeric", "0,234", {}, Decimal("0.234")),
        ("numeric", "1.234,5", {}, Decimal("1234.5")),
        ("numeric", "1\u00a0234,5", {}, Decimal("1234.5")),
        ("numeric", "(1,234.50)", {}, Decimal("-1234.5")),
        ("numeric", "12.5-", {}, Decimal("-12.5")),
        ("numeric", "($1,234.50)", {}, Decimal("-1234.5")),
        ("numeric", "-1.234,50\u00a0€", {}, Decimal("-1234.5")),
        ("numeric", " $-   ", {}, 0),
        ("bigint", "1.5e+11", {}, 150_000_000_000),
        ("boolean", "FALSCH", {}, False),
        ("date", "3. März 2021", {}, date(2021, 3, 3)),
        ("date", "1er févr. 2021", {}, date(2021, 2, 1)),
        ("date", "Thursday, Sept 2, 2021", {}, date(2021, 9, 2)),
        ("date", "25MAR21", {"date_format": "%d %b %y"}, date(2021, 3, 25)),
        ("float", "−1.5E+03", {}, -1500),
        ("date", "03/04/2021", {"date_format": "%d/%m/%Y"}, date(2021, 4, 3)),
        ("date", "03.04.2021", {"date_format": "%m/%d/%Y"}, date(2021, 3, 4)),
        ("date", "2021-03-04", {"date_format": "%d/%m/%Y"}, date(2021, 3, 4)),
        ("date", "2021-03-04", {"date_format": "%Y-%d-%m"}, date(2021, 4, 3)),
        ("date", "04/04/2021", {}, date(2021, 4, 4)),
        ("date", "02MAR1941", {}, date(1941, 3, 2)),
        ("date", "March 2nd, 1941", {}, date(1941, 3, 2)),
        ("date", "2021-03-04 00:00:00", {}, date(2021, 3, 4)),
        ("timestamp", "3/4/2021 1:05 PM", {"date_format": "%m/%d/%Y"}, datetime(2021, 3, 4, 13, 5)),
        ("timestamptz", "2021-03-04 05:06", {}, datetime(2021, 3, 4, 5, 6, tzinfo=UTC)),
        ("time", "5:06 pm", {}, time(17, 6)),
        ("interval", "P1Y2M3DT1M", {}, "14 months 3 days 60000000 microseconds"),
        ("interval", "2 days -00:00:01.5", {}, "0 months 2 days -1500000 microseconds"),
        ("char(3)", "a  ", {}, "a"),
        ("numeric[]", "[1.10, null]", {"decimal_mark": ","}, [Decimal("1.1"), None]),
    ],
)
def test_other_spellings(written, text, settings, expected):
    assert read(written, text, **settings) == expected


@pytest.mark.parametrize(
    ("written", "text", "settings", "reason"),
    [
        ("numeric(4,2)", "1.234", {}, "rounded"),
        ("numeric", "0." + "1" * 21, {}, "rounded"),
        ("numeric", "1e999999999999", {}, "digits"),
        ("int", "1e999999999999", {}, "range"),
        ("int", "10²", {}, "not a number"),
        ("int", "1,23,4", {}, "not a number"),
        ("float", "12.5", {"decimal_mark": ","}, "decimal mark"),
        ("float", "12 kg", {}, "not a number"),
        ("date", "2021-03-04 05:06", {}, "cut"),
        ("date", "03/04/21", {}, "two digits"),
        ("date", "25MAR21", {}, "two digits"),
        ("bigint", "1.23457E+15", {}, "spreadsheet has cut"),
        ("date", "44259", {}, "serial"),
        ("date", "2021113", {"date_format": "%Y%m%d"}, "format"),
        ("date", "04/25/2021", {"date_format": "%d/%m/%Y"}, "format"),
        ("timestamp", "2021-03-04 05:06+02", {}, "cut"),
        ("timestamp", "2021-03-04 05:06:07.1234567", {}, "rounded"),
        ("timestamp(0)", "2021-03-04 05:06:07.5", {}, "rounded"),
    ],
)
def test_nothing_is_rounded_cut_or_guessed(written, text, settings, reason):
    with pytest.raises(BadValue, match=reason) as raised:
        read(written, text, **settings)
    assert raised.value.index == 1


ALIKE = [
    ("numeric", {"decimal_mark": ","}, ["1.234,50 €", "(12,5)", "1 234", "7-", "1,5e1"]),
    ("float", {"decimal_mark": "."}, ["-$1,234.50", "1.5E+03", "１２.5", "1e308"]),
    ("smallint", {}, ["12.0", "1e2", "(12)", "32000"]),
    ("date", {}, ["29 Feb 2020", "20210304", "2021/3/4 00:00", "12:00 AM"]),
    ("timestamp(1)", {"date_format": "%m/%d/%Y"}, ["2/28/2020 11:05:07.50 PM", "1/1/2000 0:00"]),
    ("timestamptz", {}, ["0001-01-01 01:05+02:00", "2020-02-29T05:06:07,25 UTC"]),
    ("timestamp", {"date_format": "%d%m%Y%H%M"}, ["280220201305", "20200228"]),
    ("time", {}, ["12:05 am", "23:59:59.1234560"]),
]


@pytest.mark.parametrize(("written", "settings", "samples"), ALIKE)
def test_a_column_reads_as_its_values_do_alone(written, settings, samples):
    """Python reads only one value of each shape, but a value alone is always that one."""
    chance = random.Random(os.environ.get("FUZZ_SEED", written))
    datatype, good, bad = column("c", written).type, {}, {}
    for _ in range(60 * int(os.environ.get("FUZZ_FACTOR", 1))):
        digits = [*"0129", *[None] * 16]
        text = re.sub(
            "[0-9]", lambda at, d=digits: chance.choice(d) or at[0], chance.choice(samples)
        )
        try:
            good[text] = read(written, text, **settings)
        except BadValue as fault:
            bad[text] = fault.reason

    def together(texts):
        return convert(pa.array(texts), datatype, ColumnConventions(Loading(**settings)))

    assert together([*good, None, " "]).to_pylist() == [*good.values(), None, None]
    for text, reason in list(bad.items())[:8]:
        with pytest.raises(BadValue) as raised:
            together([None, *good, text, *bad])
        assert (raised.value.index, raised.value.reason) == (len(good) + 1, reason)


def test_arrow_reads_the_usual_intervals_as_python_does():
    texts = ["55:33:20", "1 day, 0:00:07", "007 days 99999999:59:59", "-1:02:03", "1:02", "P1D"]
    found = convert(pa.array(texts), column("c", "interval").type, ColumnConventions())
    assert found.to_pylist() == list(map(to_interval, texts))
