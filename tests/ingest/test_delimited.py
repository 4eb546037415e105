import gzip
import random
from datetime import date

import pytest

from lineage.ingest import csv_style, data_file
from lineage.model import LineageError
from tests.ingest.reading_support import rows, table, tarred, zipped

PEOPLE = "id int; name text; born date"
CLEAN = "id,name,born\n1,Zoë,1941-03-22\n2,,1950-12-02\n"
VALUES = [(1, "Zoë", date(1941, 3, 22)), (2, None, date(1950, 12, 2))]
BODY = CLEAN.partition("\n")[2]

SAVED = {
    "clean": (CLEAN, [2, 3]),
    "byte-order mark": (CLEAN.encode("utf-8-sig"), [2, 3]),
    "windows-1252": (CLEAN.encode("cp1252"), [2, 3]),
    "utf-16": (CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"), [2, 3]),
    "utf-16, big end first": (("\ufeff" + CLEAN).encode("utf-16-be"), [2, 3]),
    "ctrl-z": (CLEAN + "\x1a", [2, 3]),
    "crlf": (CLEAN.replace("\n", "\r\n"), [2, 3]),
    "doubled cr": (CLEAN.replace("\n", "\r\r\n"), [2, 3]),
    "cr": (CLEAN.replace("\n", "\r"), [2, 3]),
    "cr, then crlf": (CLEAN.replace("\n", "\r") + "\n", [2, 3]),
    "records end in a delimiter": ("id,name,born\n" + BODY.replace("\n", ",\n"), [2, 3]),
    "header ends in a delimiter": ("id,name,born,\n" + BODY, [2, 3]),
    "no last line end": (CLEAN.rstrip(), [2, 3]),
    "semicolons": (CLEAN.replace(",", ";"), [2, 3]),
    "excel's hint": ("sep=^\n" + CLEAN.replace(",", "^"), [3, 4]),
    "spaces after commas": (CLEAN.replace(",", ", "), [2, 3]),
    "title": ("People, by name\n\n" + CLEAN, [4, 5]),
    "padded title": ("People,,\n,,\n" + CLEAN, [4, 5]),
    "empty rows": (CLEAN.replace("\n2", "\n\n,,\n  \n2") + "\n,,\n", [2, 6]),
    "padded header": (" ID , Name,BORN \n" + BODY, [2, 3]),
    "other order": ("born,x,name,id\n1941-03-22,,Zoë,1\n1950-12-02,9,,2\n", [2, 3]),
    "all quoted": ('"id","name","born"\n"1","Zoë","1941-03-22"\n"2","","1950-12-02"\n', [2, 3]),
    "day first": ("id,name,born\n1,Zoë,22.03.1941\n2,,02.12.1950\n", [2, 3]),
    "month first": ("id,name,born\n1,Zoë,3/22/1941\n2,,12/2/1950\n", [2, 3]),
    "no header": (BODY, [1, 2]),
}


@pytest.mark.parametrize("header", [None, False])
@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, name, header):
    content, lines = SAVED[name]
    expected = [(*values, line) for values, line in zip(VALUES, lines, strict=True)]
    assert rows(tmp_path, content, table(PEOPLE, header=header)) == expected


@pytest.mark.parametrize(
    ("content", "columns", "settings", "expected"),
    [
        ("x,1\n", "n int; s text", {"file_columns": ("s", "n")}, [(1, "x", 1)]),
        ("p,q\nx,1\n", "n int", {"file_columns": ("s", "n"), "header": True}, [(1, 2)]),
        ("n,s\n1,x\n", "n int", {"file_columns": ("s", "n"), "header": True}, [(1, 2)]),
        ('a,b\n"x,5"\n', "a text; b text", {"quoting": "none"}, [('"x', '5"', 2)]),
        ('"a","b"\n"x,y",5\n', "a text; b int", {"quoting": "none"}, [("x,y", 5, 2)]),
        ('a,b\n5" pipe, 007 \n', "a text; b text", {}, [('5" pipe', " 007 ", 2)]),
        ('a,b\r\n"x\r\ny",1\r\nz,2\r\n', "a text", {}, [("x\ny", 2), ("z", 4)]),
        ('a,b\n"x\ry",1\nz,2\n', "a text", {}, [("x\ry", 2), ("z", 3)]),
        ("a\nx;y\n\nz\n", "a text", {}, [("x;y", 2), ("z", 4)]),
        ("a\nДом\n".encode("cp1251"), "a text", {"encoding": "cp1251"}, [("Дом", 2)]),
        ("a\nx\n".encode("utf-16-le"), "a text", {"encoding": "utf-16-le"}, [("x", 2)]),
        ("a\né\n", "a text", {"encoding": "latin-1"}, [("Ã©", 2)]),
        ("\ufeff1\n", "a int", {"encoding": "utf-8"}, [(1, 1)]),
        ("Bene ID\n1\n", "bene_id int", {}, [(1, 2)]),
        ("a\n1\n", "a int; b int DEFAULT -2; c text DEFAULT 'x'", {}, [(1, -2, "x", 2)]),
        ("a,b\n1,\n", "a int; b int DEFAULT 2", {}, [(1, None, 2)]),
        ("a,b\n", "a int; b int", {}, []),
        ("Bene.ID\n1\n", "bene_id int", {}, [(1, 2)]),
        (" a , b \n1, x\n2,y\n3,z\n", "b text", {}, [(" x", 2), ("y", 3), ("z", 4)]),
        ('a,b\r"x\ny",1\rz,2\r', "a text", {}, [("x\ny", 2), ("z", 4)]),
        ("a\r上\r".encode("utf-16"), "a text", {}, [("上", 2)]),
        ("\ufeffx,a\n1,é\n", "a text", {"encoding": "cp1252"}, [("é", 2)]),
        ('a,b\n"x\na,b\n",1\n', "a text; b int", {}, [("x\na,b\n", 1, 2)]),
        ("a\n1.234\n1.234.567\n", "a float", {}, [(1234, 2), (1234567, 3)]),
        ("a;b\n1.234;2.5\n", "a float; b float", {}, [(1.234, 2.5, 2)]),
        ("a;b\n1.234 €;x\n2,50 €;y\n", "a float", {}, [(1234, 2), (2.5, 3)]),
        (
            "a;b\n03.04.2021;25.04.2021\n",
            "a date; b date",
            {},
            [(date(2021, 4, 3), date(2021, 4, 25), 2)],
        ),
    ],
)
def test_settings_and_corners(tmp_path, content, columns, settings, expected):
    assert rows(tmp_path, content, table(columns, **settings)) == expected


BAD = [
    (CLEAN + "3,x\n", ["t.csv:4:", "2 fields", '"born"']),
    (CLEAN + "3,Smith, J,1950-01-01\n", ["t.csv:4:", "4 fields", '"1950-01-01"']),
    (CLEAN + '3,"x,1950-01-01\n4,y,1950-01-01\n', ["t.csv:4:", "never closed"]),
    (CLEAN + '3,x,"1950-01-01\n', ["t.csv:4:", "never closed"]),
    (CLEAN + '3,"x"y,1950-01-01\n', ["t.csv:4:", "quote"]),
    (CLEAN + "3,x,1950-01-01\r4,y,1950-01-01\n", ["t.csv:4:", "carriage return"]),
    (CLEAN + "3,x,1950-02-30\nz,x,\n", ["t.csv:4:", '"born"', '"1950-02-30"']),
    (CLEAN + "3,x\0,\n", ["t.csv:4:", "NUL"]),
    (CLEAN + CLEAN, ["t.csv:4:", "header is repeated"]),
    (CLEAN + '"ID", Name ,BORN\n', ["t.csv:4:", "header is repeated"]),
    (CLEAN + '\ufeff"id","name","born"\n', ["t.csv:4:", "header is repeated"]),
    ("id,name,born\n1,Smith, J,\n", ["t.csv:2:", "4 fields"]),
    (CLEAN + "N/A,x,\n", ["t.csv:4:", "leave the field empty"]),
    ("id,name,born\n$1,x,\n€2,y,\n", ["t.csv:3:", "another currency"]),
    ("id,name,born\n1,x,03.04.2021\n2,x,4/25/2021\n", ["t.csv:2:", "`date_format`"]),
    (BODY + CLEAN, ["t.csv:1:", "looks like a record"]),
    ("id,nme,born\n", ["t.csv:1:", 'lacks the column "name"', 'mean "nme"']),
    ("id,name,born,NAME\n", ["t.csv:1:", '"name" is repeated']),
    ("p,q,r\nx,y,z\n", ["t.csv:1:", "header: false"]),
    ("", ["t.csv:", "empty"]),
    (b"\x00\x01\x02\x03\x04\x00\x00\x07" * 3, ["t.csv:"]),
    (CLEAN.encode() + b"3,\xe9,\n", ["t.csv:4:", "`encoding`"]),
    (b"id,name,born\n1,\x81,\n", ["t.csv:2:", "`encoding`"]),
    (CLEAN.encode("utf-16-be"), ["t.csv:", "byte-order mark", "`encoding`"]),
    (CLEAN.encode("utf-16")[:-1], ["t.csv:", "`encoding`"]),
    ("id,name,born\n1,x,03/04/2021\n", ["t.csv:2:", '"03/04/2021"', "`date_format`"]),
    ("id,name,born\n1,x,13/04/2021\n2,x,04/13/2021\n", ["t.csv:2:", "both kinds"]),
    ('id,name,born\n"1,234",x,\n', ["t.csv:2:", '"1,234"', "`decimal_mark`"]),
    ("id;name;born\n1.000;x;\n", ["t.csv:2:", '"1.000"', "`decimal_mark`"]),
]


@pytest.mark.parametrize(("content", "parts"), BAD)
def test_bad_data_names_its_place(tmp_path, content, parts):
    with pytest.raises(LineageError) as raised:
        rows(tmp_path, content, table(PEOPLE))
    assert [part for part in parts if part not in str(raised.value)] == []


def test_a_table_in_sql_is_told_where_a_setting_can_go(tmp_path):
    with pytest.raises(LineageError, match=r"in lineage.toml, set `date_format`"):
        rows(tmp_path, "a\n03/04/2021\n", table("a date", has_settings=False))


@pytest.mark.parametrize("encoding", ["no such", "hex", "a\0"])
def test_an_unknown_encoding(tmp_path, encoding):
    with pytest.raises(LineageError, match="there is no encoding"):
        rows(tmp_path, CLEAN, table(PEOPLE, encoding=encoding))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_one_letter_settles_the_encoding_wherever_it_falls(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(data_file, "CHUNK_BYTES", 16)
    for length in range(40, 56):
        for letter in "é€×":
            content = f"a\n{'x' * length}\n{letter}".encode(encoding)
            assert rows(tmp_path, content, table())[-1] == (letter, 3)


@pytest.mark.parametrize("record", ["1,secret", "1,2,secret", "secret,2,3"])
def test_a_redacted_value_is_in_no_message(tmp_path, record):
    with pytest.raises(LineageError, match=r"t\.csv:2") as raised:
        rows(tmp_path, f"a,ssn\n{record}\n", table("a int; ssn int", redacted=("SSN",)))
    assert "secret" not in str(raised.value)


def test_late_evidence_counts_for_the_whole_file(tmp_path, monkeypatch):
    monkeypatch.setattr(data_file, "CHUNK_BYTES", 32)
    content = "d;s\n" + "03/04/2021;x\n" * 50 + "25/04/2021;é\n"
    found = rows(tmp_path, content.encode("cp1252"), table("d date; s text"))
    assert (found[0], found[-1]) == ((date(2021, 4, 3), "x", 2), (date(2021, 4, 25), "é", 52))


@pytest.mark.parametrize("chunk", [16, 1000])
def test_a_decimal_comma_puts_points_in_doubt(tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(data_file, "CHUNK_BYTES", chunk)
    content = "a;b\n" + "1.234;1\n" * 20 + "2.500;12,5\n"
    with pytest.raises(LineageError, match="decimal_mark"):
        rows(tmp_path, content, table("a float; b float"))
    assert rows(tmp_path, content, table("a float; b float", decimal_mark=","))[-1][0] == 2500


@pytest.mark.parametrize("chunk", [16, 1000])
def test_semicolons_put_points_in_doubt(tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(data_file, "CHUNK_BYTES", chunk)
    content, model = "a;b\n" + "1.234;1\n" * 20, table("a float; b float")
    with pytest.raises(LineageError, match=r"(?s)t\.csv:2:.*decimal_mark"):
        rows(tmp_path, content, model)
    assert rows(tmp_path, content + "1;2.5\n", model)[0] == (1.234, 1, 2)


def brute_force(text):
    """Each record and its line, one character at a time."""
    found, cells, cell, line, start, inside, at = [], [], "", 1, 1, False, 0
    while at < len(text):
        character = text[at]
        if inside and text[at : at + 2] == '""':
            cell, at = cell + '"', at + 1
        elif character == '"' and (inside or text[at - 1] in ",\n"):
            inside = not inside
        elif inside or character not in ",\n":
            cell += character
        else:
            cells, cell = [*cells, cell], ""
            if character == "\n":
                if "".join(cells).strip():
                    found.append((*(each or None for each in cells), start))
                cells, start = [], line + 1
        line += character == "\n"
        at += 1
    return found


def random_text(chance):
    def field():
        value = "".join(chance.choices('xyé ,"\n', [5, 5, 1, 1, 1, 1, 1], k=chance.randrange(5)))
        if set(value) & set(",\n") or value.startswith('"') or chance.random() < 0.1:
            return '"' + value.replace('"', '""') + '"'
        return value

    lines = [
        chance.choice(["", ",,", " "])
        if chance.random() < 0.15
        else f"{field()},{field()},{field()}"
        for _ in range(chance.randrange(40))
    ]
    return chance.choice(["", "\n", "Title\n\n"]), "\n".join(["a,b,c", *lines]) + "\n"


PACKINGS = {
    "t.csv": lambda data: data,
    "t.csv.gz": gzip.compress,
    "t.zip": lambda data: zipped({"x.csv": data}),
    "t.tgz": lambda data: tarred({"x.csv": data}, "w:gz"),
}


@pytest.mark.parametrize("seed", range(8))
def test_record_is_the_line_that_a_brute_force_reader_finds(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    for attempt in range(40):
        monkeypatch.setattr(data_file, "CHUNK_BYTES", chance.choice([16, 50, 10_000]))
        monkeypatch.setattr(csv_style, "_FEW_CELLS", chance.choice([0, 1000]))
        title, text = random_text(chance)
        saved = (title + text).replace("\n", chance.choice(["\n", "\r\n", "\r"]))
        name, pack = chance.choice(list(PACKINGS.items()))
        content = pack(saved.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"])))
        expected = brute_force(title + text)[1 + ("Title" in title) :]
        found = rows(tmp_path / str(attempt), content, table("a text; b text; c text"), name)
        assert found == expected, saved


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("windows-1251", "Иван Петров|Москва"),
        ("windows-1250", "Łukasz Wałęsa|Kraków"),
        ("windows-1250", "Jiří Dvořák|Plzeň"),
        ("gbk", "张伟|北京"),
        ("shift_jis", "山田太郎|東京"),
        ("cp949", "김민준|서울"),
        ("windows-1254", "İstanbul|Şanlıurfa|Yılmaz"),
        ("utf-8", "M\ufffdller|Jos\ufffd"),
        ("big5", "台北|高雄|台中"),
        *(("cp1252", names) for names in ("25°C|µg/ml|“ok”", "Bayamón|Hélène|Irène", "Perù")),
        *(("cp1252", name) for name in "Hélène Irène Núñez naïve Loïc £5 O’Brien Æble".split()),
    ],
)
@pytest.mark.parametrize("plain_rows", [0, 500])
def test_an_encoding_is_told_from_the_text(tmp_path, monkeypatch, encoding, names, plain_rows):
    monkeypatch.setattr(data_file, "CHUNK_BYTES", 64)
    values = ["x"] * plain_rows + names.split("|")
    content = "\n".join(["a", *values]).encode(encoding)
    assert [row[0] for row in rows(tmp_path, content, table())] == values


def test_utf_8_below_windows_1252_is_refused(tmp_path):
    content = "a\nMüller\nZoë\nJosé\n".encode("cp1252") + "Jürgen\n".encode()
    with pytest.raises(LineageError, match=r"t\.csv:5: .*is in UTF-8"):
        rows(tmp_path, content, table())


@pytest.mark.parametrize("content", ["a\n1.250\n987\n", "a\tb\n1.234\tx\n987\ty\n"])
def test_points_beside_whole_numbers_may_part_thousands(tmp_path, content):
    with pytest.raises(LineageError, match="decimal_mark"):
        rows(tmp_path, content, table("a float"))
