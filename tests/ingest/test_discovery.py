import gzip
import pickle

import pytest

from lineage.ingest import content_hash, find_files
from lineage.model import LineageError
from tests.ingest.reading_support import parquet, rows, table, tarred, write, zipped

TEXT = b"a\n" + b"".join(b"%d\n" % n for n in range(300))


def names(folder, files, *tables):
    write(folder, files)
    found = find_files(tables, folder)
    claimed = {name: [file.name for file in each] for name, each in found.files.items()}
    return claimed, list(found.unclaimed)


def test_files_are_found_by_the_tables_name(tmp_path):
    plain = [
        "T.CSV",
        "t.tsv.gz",
        "t/2011/a.jsonl",
        "t/README.md",
        "t/.DS_Store",
        "t2.csv",
        "t.1.csv",
    ]
    archive = zipped({"b.csv": TEXT, "__MACOSX/._b.csv": b"", "readme.txt": b"", "../up.csv": TEXT})
    files = dict.fromkeys(plain, TEXT) | {"t.zip": archive, "other.zip": b"never opened"}
    claimed, unclaimed = names(tmp_path, files, table(schema="cms"), table(name="u"))
    assert claimed == {
        "cms.t": ["T.CSV", "t.tsv.gz", "t.zip/../up.csv", "t.zip/b.csv", "t/2011/a.jsonl"],
        "u": [],
    }
    assert unclaimed == ["other.zip", "t.1.csv", "t.zip/readme.txt", "t/README.md", "t2.csv"]


def test_globs_and_children_share_files(tmp_path):
    files = {"a.csv": TEXT, "x/y/b.CSV": TEXT, "all.tar": tarred({"./c.csv": TEXT, "d.csv": TEXT})}
    claimed, unclaimed = names(
        tmp_path,
        files,
        table(name="grandchild", files_of="child"),
        table(name="child", files_of="a"),
        table(name="a"),
        table(name="top", files=("*.csv",)),
        table(name="deep", files=("**/*.csv", "a.*")),
        table(name="member", files=("*.tar/c*",)),
    )
    assert claimed == {
        **{name: ["a.csv"] for name in ("grandchild", "child", "a", "top")},
        "deep": ["a.csv", "x/y/b.CSV"],
        "member": ["all.tar/c.csv"],
    }
    assert unclaimed == ["all.tar/d.csv"]


def test_two_tables_cannot_claim_one_file_by_name(tmp_path):
    with pytest.raises(LineageError, match=r"t.csv: error: both a.t and b.t claim"):
        names(tmp_path, {"t.csv": TEXT}, table(schema="a"), table(schema="b"))


def test_the_hash_follows_the_content(tmp_path):
    files = {
        "t.csv": TEXT,
        "t.csv.gz": gzip.compress(TEXT),
        "t.tar": tarred({"a.csv": TEXT}),
        "t.zip": zipped({"a.csv": TEXT, "b.csv": TEXT + b"1\n"}),
    }
    write(tmp_path, files)
    found = pickle.loads(pickle.dumps(find_files([table()], tmp_path).files["t"]))
    *same, other = map(content_hash, found)
    assert len(set(same)) == 1
    assert other not in same


TAR = tarred({"a.csv": TEXT, "b.csv": TEXT})
SECOND_HEADER = TAR.index(b"b.csv")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv.gz", gzip.compress(TEXT)[:-9], "truncated"),
        ("t.zip", zipped({"a.csv": TEXT})[:-30], "truncated"),
        ("t.zip", zipped({"é.csv": TEXT}).replace("é".encode(), b"\x81\x81"), "damaged"),
        ("t.tgz", gzip.compress(TAR)[:-4], "truncated"),
        ("t.tar", TAR[:1000], "truncated"),
        ("t.tar", TAR[:SECOND_HEADER], "truncated"),
        ("t.tar", TAR[: SECOND_HEADER + 100], "truncated"),
        ("t.tar", TAR.replace(b"b.csv", b"c.csv"), "damaged"),
        ("t.parquet", parquet({"a": [1]})[:-9], "truncated"),
        ("t.zip", zipped({"in.zip": zipped({"a.csv": TEXT})}), "inside an archive"),
        ("t.xlsx", b"PK", "damaged"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_a_file_that_cannot_be_read_whole_is_refused(tmp_path, name, content, message):
    with pytest.raises(LineageError, match=f"{name}.*{message}"):
        rows(tmp_path, content, table("a int"), name)


def test_only_a_tar_archive_is_listed_through_each(tmp_path):
    write(tmp_path, {"t.tar": TAR, "t.zip": zipped({"a.csv": TEXT}), "t.csv": TEXT})
    sent = []

    def elsewhere(function, paths):
        sent.extend(path.name for path in paths)
        return pickle.loads(pickle.dumps(list(map(pickle.loads(pickle.dumps(function)), paths))))

    assert find_files([table()], tmp_path, elsewhere) == find_files([table()], tmp_path)
    assert sent == ["t.tar"]


@pytest.mark.parametrize(("name", "pack"), [("t.zip", zipped), ("t.tar", tarred)])
def test_an_archive_writes_nothing_wherever_its_members_point(tmp_path, name, pack):
    data = tmp_path / "data"
    archive = pack({"../up.csv": TEXT, f"{tmp_path}/absolute.csv": TEXT})
    assert len(rows(data, archive, table("a int"), name)) == 600
    assert sorted(tmp_path.rglob("*")) == [data, data / name]


def test_files_come_in_natural_order(tmp_path):
    members = zipped({"m10.csv": TEXT, "m9.csv": TEXT})
    files = dict.fromkeys(["t/w10/a.csv", "t/w9/day10.csv", "t/w9/Day9.csv"], TEXT)
    claimed, _ = names(tmp_path, files | {"t/x.zip": members}, table())
    assert claimed["t"] == [
        *("t/w9/Day9.csv", "t/w9/day10.csv", "t/w10/a.csv", "t/x.zip/m9.csv", "t/x.zip/m10.csv")
    ]


@pytest.mark.parametrize("name", ["t/feb.xlsm", "t/feb.csv.bz2", "t/feb.dta", "t.jsonl.zst"])
def test_unread_data_is_not_passed_over_beside_other_files(tmp_path, name):
    write(tmp_path, {name: b"x"})
    with pytest.raises(LineageError, match=f"{name}.*(cannot be read|damaged)"):
        rows(tmp_path, TEXT, table("a int"))


@pytest.mark.parametrize(
    "name", ["t/a.xlsx", "t/a.dta", "t/a.csv.gpg", "t/manifest.xml", "t/README.xlsx"]
)
def test_originals_and_notes_beside_an_export_are_only_listed(tmp_path, name):
    claimed, unclaimed = names(tmp_path, {"t/a.csv": TEXT, name: b"x"}, table())
    assert (claimed["t"], list(unclaimed)) == (["t/a.csv"], [name])


@pytest.mark.parametrize("header", ["amout", "AMT", "Amounts", "aomunt", "Amount (USD)"])
@pytest.mark.parametrize("default", ["0", "NULL"])
@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.parquet"])
def test_a_misspelt_header_does_not_take_the_default(tmp_path, header, default, name):
    content = {
        "t.csv": f"id,{header}\n1,5\n",
        "t.jsonl": f'{{"id": 1, "{header}": 5}}\n',
        "t.parquet": parquet({"id": [1], header: [5]}),
    }[name]
    model = table(f"id int; amount int DEFAULT {default}")
    with pytest.raises(LineageError, match=r'(?s)"amount".*but has.*--accept headers'):
        rows(tmp_path, content, model, name)
    assert not rows(tmp_path, content, model, name, accept=["headers"])[0][1]


def test_other_headers_leave_the_default(tmp_path):
    model = table("id int; diag_4 text DEFAULT 'x'; end_date text DEFAULT 'y'")
    assert rows(tmp_path, "id,diag_3,start_date\n1,a,b\n", model) == [(1, "x", "y", 2)]
