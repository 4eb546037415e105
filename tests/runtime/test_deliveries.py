"""Files that come and go: each record counts once."""

import gzip
import random

import pytest

import lineage

SALES = "CREATE TABLE t (name text, n numeric(9, 2));"
JAN = "name,n\na,1.5\nb,2\nc,\nd,4\n"
FIXED = "n,name\n40,d\n,c\n2.00,b\n1.5,a\n"


def deliver(house, **files):
    for name, text in files.items():
        house.file(f"t/{name}.csv", text)


def counts(house):
    return dict(house.ask("SELECT _file, COUNT(*) FROM t GROUP BY 1"))


@pytest.fixture
def archived(house):
    house.script(SALES)
    deliver(house, jan=JAN)
    house.run()
    deliver(house, jan=None)
    return house


@pytest.mark.parametrize("text", [FIXED, JAN, "name,n\nb,2\na,1.5\n"])
def test_a_correction_stops_until_it_replaces_the_vanished_file(archived, text):
    deliver(archived, jan_fixed=text)
    said = archived.refusal()
    assert all(part in said for part in ("t/jan_fixed.csv", "t/jan.csv", "run with --replace"))
    assert "Replaced: t/jan.csv by t/jan_fixed.csv" in archived.run("--replace")
    assert counts(archived) == {"t/jan_fixed.csv": text.count("\n") - 1}
    assert "up to date" in archived.run()
    archived.run("--reset")


@pytest.mark.parametrize("text", [FIXED, JAN])
def test_both_files_may_be_right(archived, text):
    deliver(archived, feb=text)
    archived.run("--accept", "repeats")
    assert counts(archived) == {"t/jan.csv": 4, "t/feb.csv": 4}
    assert "up to date" in archived.run()


@pytest.mark.parametrize(
    ("old", "new"), [("a,10\nb,20\n", "a,10\nb,25\nc,3\n"), ("a,1\na,1\nb,2\n", "a,1\na,1\nb,3\n")]
)
def test_no_record_is_equal_by_chance_in_a_file_that_is_named_after_another(house, old, new):
    house.script(SALES)
    deliver(house, day1=old)
    house.run()
    deliver(house, day1=None, day1_fixed=new)
    assert "of t/day1.csv, which is gone" in house.refusal()
    deliver(house, day1_fixed=None, day10=new)
    house.run()


def test_a_slight_overlap_stops_and_replaces_nothing(house):
    house.script("CREATE TABLE t (id int, name text, day date, doc jsonb);")
    lines = [f"{n},p{n},2024-01-01,[{n}]\n" for n in range(40)]
    deliver(house, a="".join(lines[:20]))
    house.run()
    deliver(house, a=None, b="".join(lines[19:]))
    assert "repeats 1 record of t/a.csv" in house.refusal("--replace")
    deliver(house, a="".join(lines[19:]), b=None)
    house.run("--replace")
    assert counts(house) == {"t/a.csv": 21}


@pytest.mark.parametrize(("kinds", "size"), [(3, 50), (100, 40), (2000, 100), (50, 6)])
def test_a_landing_folder_has_equal_records_by_chance(house, kinds, size):
    house.script(SALES)
    chance = random.Random(kinds)
    for day in range(6):
        records = "".join(f"x,{chance.randrange(kinds)}\n" for _ in range(size))
        deliver(house, **{f"day{day}": "name,n\n" + records})
        house.run()
        deliver(house, **{f"day{day}": None})
    assert sum(counts(house).values()) == 6 * size


def test_a_moved_file_counts_once(archived):
    (archived.folder / "data/t/done").mkdir()
    (archived.folder / "data/t/done/jan.csv.gz").write_bytes(gzip.compress(JAN.encode()))
    assert "t/jan.csv to t/done/jan.csv.gz" in archived.run()
    archived.run("--reset")
    assert counts(archived) == {"t/jan.csv": 4}


def test_a_correction_is_not_journaled_as_duplicates(shop):
    shop.run()
    shop.file("customers/b.csv", None)
    shop.file("customers/c.csv", "id,name\n1,Ann\n2,Bobby\n")
    assert "customers/b.csv" in shop.refusal()
    shop.run("--replace")
    assert shop.rows("shop.customers", "name") == [("Ann",), ("Bobby",)]
    assert shop.rows("audit.customers") == []


def test_a_table_that_reads_part_of_each_record_may_see_it_again(house):
    house.model("""
        d:
          tables:
            people: {files: ["t/*"], columns: [name]}
            t: {columns: [name, n]}
    """)
    deliver(house, jan=JAN)
    house.run()
    deliver(house, jan=None, feb="name,n\na,5\nb,6\nc,7\nd,8\n")
    house.run()
    assert len(house.rows("people")) == 8


@pytest.mark.parametrize("is_first_run", [True, False])
def test_a_sorted_copy_stops(house, is_first_run):
    house.script(SALES)
    deliver(house, a="name,n\na,1\nb,2\n", b="name,n,other\na,1,x\nb,2,y\n")
    if not is_first_run:
        house.run()
    deliver(house, c="n,name\n2,b\n1,a\n")
    assert "t/c.csv: error: this file would give t the records of t/a.csv" in house.refusal()


def test_the_first_row_by_file_is_in_natural_order(shop):
    shop.file("customers/day10.csv", "id,name\n7,Ten\n")
    shop.file("customers/day9.csv", "id,name\n7,Nine\n")
    shop.run()
    assert shop.ask("SELECT name FROM shop.customers WHERE id = 7") == [("Nine",)]


def test_every_data_folder_counts(house):
    house.script(SALES + "CREATE TABLE u (n int);")
    east, west = (house.folder / name / "data" for name in ("east", "west"))
    for path, text in {east / "t.csv": JAN, west / "t.csv": "e,5\n", west / "u.csv": "1\n"}.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    house.run("--data", east)
    house.run("--data", east, "--data", west, "--data", east)
    assert counts(house) == {"t.csv": 4, "west/data/t.csv": 1}
    assert house.rows("u") == [(1, "u.csv", 1)]
    for folders in ([west, str(east)], west):
        assert not lineage.run(lineage.load_project(house.folder), house.db, folders).changed


@pytest.mark.parametrize(
    "name", ["t.xlsx", "t.csv.bz2", "t.export", "t.log", "t.2024.csv", "t/a.pdf"]
)
def test_a_table_does_not_stay_empty_beside_its_file(house, name):
    house.script(SALES + "CREATE TABLE u (n int);")
    house.file("u.csv", "n\n1\n")
    house.file(name, JAN)
    assert f"{name}: error" in house.refusal()


def test_a_table_may_wait_for_its_first_file_beside_a_readme(house):
    house.script(SALES + "CREATE TABLE u (n int);")
    house.file("u.csv", "n\n1\n")
    house.file("t/README.pdf", "x")
    assert "no table claimed: t/README.pdf" in house.run()


def test_a_landing_folder_may_hold_only_leftovers(archived):
    archived.file("t/jan.csv.done", JAN)
    assert "no table claimed: t/jan.csv.done" in archived.run()


def test_the_account_names_an_encoding(house):
    house.script(SALES)
    (house.folder / "data/t.csv").write_bytes("name,n\nМосква,1\n".encode("cp1251"))
    for _ in range(2):
        assert "Read as windows-1251: t.csv" in house.run()
    report = lineage.run(lineage.load_project(house.folder), house.db)
    assert report.accounts["t"].encodings == {"t.csv": "windows-1251"}
    assert house.rows("t", "name") == [("Москва",)]


def test_a_correction_needs_no_archived_file_whose_verdicts_stand(house):
    policy = "primary_key: [name], invalid.records: {action: INSERT, target: {schema: audit}}"
    house.model(f"d: {{tables: {{t: {{columns: [name, n], {policy}}}}}}}")
    deliver(house, dec="name,n\nz,1\n,2\n", jan="name,n\na,1\nb,2\n,3\n")
    house.run()
    deliver(house, dec=None, jan=None, jan_fixed="name,n\na,1\nb,2\nc,3\n")
    house.run("--replace")
    assert counts(house) == {"t/dec.csv": 1, "t/jan_fixed.csv": 3}
    assert house.rows("audit.t", "_file") == [("t/dec.csv",)]
    assert "up to date" in house.run()
