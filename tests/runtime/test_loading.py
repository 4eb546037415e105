"""Bronze: only appended to, with every record accounted for once."""

import pytest

from lineage import load_project
from lineage.runtime.bookkeeping.accounts import read_counts
from tests.runtime.warehouse import CUSTOMERS, contents

PLAIN = "CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE n AS SELECT count(*) FROM t;"
VERDICT = "file, record, reason, ref_file, ref_record"


def test_each_record_is_kept_or_journaled(shop):
    report = shop.run()
    assert shop.rows("shop.customers") == [
        (1, "Ann", "DUPLICATE", "customers/b.csv", 2),
        (2, "Bob", "PASS", "customers/b.csv", 3),
    ]
    assert shop.rows("audit.customers", VERDICT) == [
        ("customers/b.csv", 4, "DUPLICATE", "customers/b.csv", 2),
        ("customers/b.csv", 5, "PRIMARY KEY", None, None),
    ]
    assert shop.rows("audit.orders", "_record, reason") == [(5, "FOREIGN KEY"), (6, "DUPLICATE")]
    assert shop.rows("shop.totals") == [("N", 10), ("S", 5)]
    lines = {line.split()[0]: " ".join(line.split()[1:]) for line in report.splitlines() if line}
    assert lines["shop.orders"] == "5 3 2 0 1 file loaded; journaled: DUPLICATE 1, FOREIGN KEY 1"
    assert lines["shop.totals"] == "3 2 0 1 dropped: NULL GROUP KEY 1"


def test_a_second_run_changes_nothing(shop):
    shop.run()
    before = contents(shop.db)
    assert "up to date" in shop.run()
    assert "up to date" in shop.run("--replace", "--incremental")
    assert contents(shop.db) == before


def test_a_stored_row_keeps_its_key_against_a_later_file(shop):
    shop.run()
    shop.file("customers/a.csv", "id,name\n2,Late\n3,Cy\n2,Later\n")
    shop.run()
    assert shop.rows("shop.customers", "name, quality") == [
        ("Ann", "DUPLICATE"),
        ("Bob", "DUPLICATE"),
        ("Cy", "PASS"),
    ]
    assert shop.rows("audit.customers", VERDICT)[:2] == [
        ("customers/a.csv", 2, "DUPLICATE", "customers/b.csv", 3),
        ("customers/a.csv", 4, "DUPLICATE", "customers/b.csv", 3),
    ]
    account = read_counts(shop.db, load_project(shop.folder)).accounts["shop.customers"]
    assert (account.rows_in, account.kept) == (7, 3)
    assert account.files == {"customers/a.csv": 3, "customers/b.csv": 4}
    assert (account.left_out, account.evaluated) == ({"DUPLICATE": 3, "PRIMARY KEY": 1}, 7)
    history = read_counts(shop.db, load_project(shop.folder)).history
    past = [run.accounts["shop.customers"].journaled for run in history]
    assert past == [{"DUPLICATE": 1, "PRIMARY KEY": 1}, {"DUPLICATE": 2}]

    shop.run("--reset")
    assert shop.rows("shop.customers", "name") == [("Ann",), ("Cy",), ("Late",)]
    assert len(shop.rows("audit.customers")) == 4


def test_replacing_a_file_judges_the_others_and_the_children_again(shop):
    shop.file("customers/c.csv", "id,name\n2,Second\n")
    shop.run()
    shop.file("customers/b.csv", "id,name\n9,Ida\n")
    assert "customers/b.csv: error: this file has changed" in shop.refusal()
    shop.run("--replace")
    assert shop.rows("shop.customers", "name, quality") == [("Ida", "PASS"), ("Second", "PASS")]
    assert shop.rows("audit.customers") == []
    assert shop.rows("audit.orders", "id, reason") == [(1, "FOREIGN KEY")] * 3
    assert shop.rows("shop.totals") == [("N", 7), ("S", 5)]


def test_replacing_a_file_needs_no_other_where_no_row_is_turned_away(house):
    house.script(PLAIN)
    house.file("t/a.csv", "id,v\n1,a\n")
    house.file("t/b.csv", "id,v\n2,b\n3,c\n")
    house.run()
    house.file("t/a.csv", None)
    house.file("t/b.csv", "id,v\n2,new\n")
    house.run("--replace")
    assert house.rows("t") == [(1, "a", "t/a.csv", 2), (2, "new", "t/b.csv", 2)]
    assert house.rows("n") == [(2,)]
    assert "its files are gone: t/a.csv" in house.refusal("--reset")


def test_a_replaced_parent_may_not_leave_orphans(house):
    house.script("CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE c (p int REFERENCES p, v int);")
    house.file("p.csv", "id\n1\n2\n")
    house.file("c.csv", "p,v\n1,1\n,2\n2,3\n")
    house.run()
    house.file("p.csv", "id\n1\n")
    assert "c.csv:4: error: c: FOREIGN KEY: p has no row for (p) = (2)" in house.refusal(
        "--replace"
    )
    house.file("p.csv", "id\n1\n2\n3\n")
    house.run("--replace")
    assert len(house.rows("c")) == 3


def test_a_table_may_refer_to_itself(house):
    house.script("CREATE TABLE staff (id int PRIMARY KEY, boss int REFERENCES staff);")
    house.file("staff/a.csv", "id,boss\n1,2\n2,\n")
    house.run()
    house.file("staff/b.csv", "id,boss\n3,7\n")
    assert "staff/b.csv:2: error: staff: FOREIGN KEY" in house.refusal()


def test_ignored_rows_are_counted(shop):
    shop.edit("{action: INSERT, target: {schema: $schema.audit}}", "{action: IGNORE}")
    assert "dropped: DUPLICATE 1, PRIMARY KEY 1" in shop.run()
    assert shop.rows("shop.customers", "name, quality") == [("Ann", "DUPLICATE"), ("Bob", "PASS")]


@pytest.mark.parametrize("is_first_run", [True, False])
@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("id,v\n5,x\n\n1,y\n", "t/b.csv:4: error: t: DUPLICATE: the primary key (id) = (1) is "
         "already taken by t/a.csv:2"),
        ("id,v\n5,x\nfive,y\n", "t/b.csv:3: error"),
        ("v,id\r\na,1\r\n", "would give t the records of t/a.csv again"),
    ],
)  # fmt: skip
def test_a_bad_file_leaves_the_database_as_it_was(house, is_first_run, text, said):
    house.script(PLAIN)
    house.file("t/a.csv", "id,v\n1,a\n")
    if not is_first_run:
        house.run()
    house.file("t/b.csv", text)
    assert said in house.refusal()


def test_a_null_key_stops_a_table_without_a_policy(house):
    house.model("d: {tables: {t: {columns: [a, b], primary_key: [a, b]}}}")
    house.file("t.csv", "a,b\nx,y\nx,\n")
    assert "t.csv:3: error: t: PRIMARY KEY: the primary key (a, b) = (x, NULL)" in house.refusal()


def test_an_incremental_run_keeps_the_files_before_a_bad_one(house):
    house.script(PLAIN)
    house.file("t/a.csv", "id,v\n1,a\n")
    house.file("t/b.csv", "id,v\nx,b\n")
    assert house.cli("run", "-m", house.folder, "--db", house.db, "--incremental").exit_code == 1
    assert house.rows("t", "id") == [(1,)]
    house.file("t/b.csv", "id,v\n2,b\n")
    assert "1 file loaded, 1 file loaded before" in house.run("--incremental")
    assert house.rows("n") == [(2,)]


def test_the_account_names_empty_tables_and_unclaimed_files(house):
    house.script(f"{PLAIN} CREATE TABLE other (a int);")
    house.file("stray.csv", CUSTOMERS)
    assert "there is no data" in house.refusal()
    house.file("t.csv", "id,v\n")
    report = house.run()
    assert "empty: no file" in next(
        line for line in report.splitlines() if line.startswith("other")
    )
    assert "no table claimed: stray.csv" in report


def test_a_changed_bronze_definition_is_refused_until_reset(shop):
    shop.run()
    shop.edit("- amount: INT", "- amount: {type: INT, description: In euros, index: true}")
    assert "up to date" in shop.run()
    shop.edit("type: INT, description", "type: BIGINT, description")
    assert "reload every file with --reset" in shop.refusal()
    shop.run("--reset")
    assert shop.rows("shop.totals") == [("N", 10), ("S", 5)]
    assert len(shop.rows("audit.orders")) == 2


def test_values_of_every_type_arrive_as_written(house):
    house.script("""
        CREATE TABLE "Odd; t" ("a ""b" text, n numeric, d date, ok boolean, at timestamp, j json,
            u uuid, xs text[], twice numeric GENERATED ALWAYS AS (n * 2) STORED);""")
    house.file(
        "Odd; t.jsonl",
        '{"a \\"b": "x\\n\\\\.\\n\'%s", "n": 1.5, "d": "2020-02-29", "ok": true, "j": {"k": 1},'
        '"at": "2020-01-01T10:00:00", "u": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",'
        '"xs": ["a\\",b", null, "NULL", "\\\\"]}\n',
    )
    house.run()
    shown = '"a ""b", n, twice, d::text, ok, "at"::text, j->>\'k\', u::text, xs'
    assert house.rows('"Odd; t"', shown) == [
        (
            *("x\n\\.\n'%s", 1.5, 3, "2020-02-29", True, "2020-01-01 10:00:00", "1"),
            *("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", ['a",b', None, "NULL", "\\"]),
        )
    ]


@pytest.mark.parametrize(
    ("text", "kept", "empty"),
    [
        ("id,v\n1,a\n,\n\n2,b\n , \n", 2, 2),
        ('id,v\n1,"a\n,\n"\n"",""\n  \n', 1, 1),
        ("id,v\n,\n", 0, 1),
    ],
)
def test_rows_of_empty_fields_are_counted_and_blank_lines_are_not(house, text, kept, empty):
    house.script(PLAIN)
    house.file("t.csv", text)
    house.run()
    account = read_counts(house.db, load_project(house.folder)).accounts["t"]
    assert (account.rows_in, account.kept) == (kept + empty, kept)
    assert account.dropped == {"EMPTY ROW": empty}


def test_a_row_of_totals_is_dropped_and_counted(house):
    house.script("CREATE TABLE t (name text, n int);")
    house.file("t.csv", "name,n\na,1\nb,2\nc,0\nGrand Total:,3\n")
    house.run()
    assert read_counts(house.db, load_project(house.folder)).accounts["t"].dropped == {
        "TOTALS ROW": 1
    }
    assert len(house.rows("t")) == 3
