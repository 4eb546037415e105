import pytest

from lineage.ingest import data_file
from lineage.model import LineageError
from tests.ingest.reading_support import rows, table

SALES = table("shop text; town text; sold text; paid text")
ABOVE = "shop;town;sold;paid\na;x;1;1.000,25\nb;y;2;2,50\nc;z;2;(1,00)\n"


@pytest.fixture(autouse=True, params=[8, 1000])
def chunk_size(request, monkeypatch):
    monkeypatch.setattr(data_file, "CHUNK_BYTES", request.param)


@pytest.mark.parametrize(
    "foot",
    [
        "Total;;5;1.001,75",
        "\n;;;\n;grand total: ;;1001,75\n;;;\n\n",
        "SUM;;5;",
        "Summe;;;1001,75 €",
    ],
)
def test_a_row_of_sums_is_no_record(tmp_path, foot):
    assert [row[0] for row in rows(tmp_path, ABOVE + foot, SALES)] == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("foot", "count"),
    [
        ("Total;Paris;7;3,00", 4),
        ("Total;;;", 4),
        ("Total Care Ltd;;5;1.001,75", 4),
    ],
)
def test_a_record_named_total_is_kept(tmp_path, foot, count):
    assert [row[-1] for row in rows(tmp_path, ABOVE + foot, SALES)] == list(range(2, 2 + count))


@pytest.mark.parametrize(
    "content",
    [
        ABOVE + "Total;Paris;5;3,00",
        ABOVE + "Total;;99;99",
        "shop;town;sold;paid\n\nShell;;1;100\nBP;;2;200\nTotal;;3;300",
        ABOVE + "Total;all;9;1.001,76",
        "shop;town;sold;paid\n\n\na;;1;\nTotal;;1;",
    ],
)
def test_a_row_that_may_be_either_stops_the_run(tmp_path, content):
    with pytest.raises(LineageError, match=r"t.csv:5: .*may be a row of totals or a record"):
        rows(tmp_path, content, SALES)


def sheet(text):
    """Rows apart by `|`, under a header that fits them."""
    lines = [line.strip() for line in text.split("|")]
    names = "abcde"[: lines[0].count(",") + 1]
    content = "\n".join([",".join(names), *(line.lstrip("!") for line in lines)])
    records = [at for at, line in enumerate(lines, 2) if not line.startswith("!")]
    return content, table("; ".join(f"{name} text" for name in names)), records


@pytest.mark.parametrize(
    "text",
    [
        # `!` marks the rows that are totals.
        "a,10 | b,25 | !Subtotal,35 | c,7 | !Total,42",
        "a,10 | b,25 | !Sub-total,35 | c,7 | !Sub total,7 | !Grand Total,42",
        "a,10 | b,25 | !Total North,35 | c,7 | d,8 | !Total South,15 | !Total,50",
        "a,10 | b,25 | !North Total,35 | c,7 | !South Total,7 | !Grand Total,42",
        "a,10 | b,25 | !Subtotal (North),35 | c,7 | d,1 | !Subtotal: South,8",
        "N,a,10 | N,b,25 | !N Total,,35 | S,c,7 | !S Total,,7",
        "N,a,10 | N,b,25 | !N,Total,35 | S,c,7 | S,d,9 | !S,Total,16 | !All,Total,51",
        "2024,a,10,0 | 2024,b,25,0 | !2024,Subtotal,35,0 | 2025,c,7,1",
        "a,1.50 | b,2.25 | !Zwischensumme,3.75 | c,(1.00) | !Gesamt,2.75",
        "a,1 | b,2 | !Subtotal,3 | c,4 | d,4 | !Subtotal,8 | !Total East,11 | e,5 | !Total,16",
        "a,110 | b,25 | !,135",
        "110,a | 25,b | !135,",
        "a,10 | b,25 | !,35 | c,7 | d,9 | !,16 | !,51",
        "!Total,142 | a,110 | b,25 | c,7",
        "!Total North,35 | a,10 | b,25 | !Total South,15 | c,7 | d,8",
        "a,10 | Total Gym,25 | c,107 | !Total,142",
        "a,10 | ,25 | c,107 | !Total,142",
        # None here.
        "Shell,10 | Total,25 | BP,7",
        "Shell,10 | Total,10 | BP,7",
        "1,a,10 | 2,b,20 | 3,Total Gym,99",
        "knee,5 | Total hip replacement,5 | Total knee replacement,9 | Totally,19",
        "1,HDL,50 | 1,LDL,120 | 1,Total cholesterol,200 | 2,HDL,40 | 2,Total cholesterol,180",
        "a,1 | b,2 | ,3 | c,1 | ,9 | d,1",
        "a,10 | b,25 | ,36",
        "a,10 | b,20 | ,30",
        "Total,5",
        "Total hysterectomy,12 | Subtotal hysterectomy,4 | Biopsy,3",
    ],
)
def test_proven_totals_are_dropped_and_records_are_kept(tmp_path, text):
    content, model, records = sheet(text)
    assert [row[-1] for row in rows(tmp_path, content, model)] == records


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("a,10 | b,25 | Subtotal,36 | c,7", 4),
        ("a,10 | b,25 | Subtotal,35 | c,7 | Total,77", 6),
        ("a,1 | b,2 | Total,3 | c,7", 4),
        ("a,100 | b,251 | Total Care,351", 4),
        ("HDL,50 | LDL,121 | Total cholesterol,171 | HDL,41 | LDL,90 | Total cholesterol,131", 4),
        ("a,5 | b,2 | ,7", 4),
        ("a,10 | b,25 | ,35", 4),
        ("Biopsy,1 | Colectomy,3 | Subtotal gastrectomy,4", 4),
        ("a,1.33 | b,1.33 | c,1.33 | ,4.00", 5),
    ],
)
def test_a_doubtful_total_stops_until_it_is_accepted(tmp_path, text, line):
    content, model, _ = sheet(text)
    with pytest.raises(LineageError, match=rf"(?s)t.csv:{line}: .*or a record.*--accept totals"):
        rows(tmp_path, content, model)
    assert line in [row[-1] for row in rows(tmp_path, content, model, accept=["totals"])]


@pytest.mark.parametrize("label", ["Total knee", "Total"])
def test_many_suspects_hide_no_total(tmp_path, monkeypatch, label):
    monkeypatch.setattr(data_file, "CHUNK_BYTES", 1000)
    amounts = [(7 * n) % 89 + 100 for n in range(600)]
    lines = [f"{label if n % 2 else 'flu'},{amount}" for n, amount in enumerate(amounts)]
    content, model, records = sheet("|".join([*lines, f"!Grand total,{sum(amounts)}"]))
    assert [row[-1] for row in rows(tmp_path, content, model)] == records


def test_each_of_many_groups_loses_its_total(tmp_path, monkeypatch):
    monkeypatch.setattr(data_file, "CHUNK_BYTES", 1000)
    groups = (f"a,{n} | b,25 | !Total {n},{n + 25}" for n in range(1, 300))
    content, model, records = sheet("|".join(groups))
    assert [row[-1] for row in rows(tmp_path, content, model)] == records


@pytest.mark.parametrize("note", ["Source: CDC", "* provisional figures", "(2 rows)"])
def test_a_footnote_is_not_loaded_as_a_record(tmp_path, note):
    content, model, _ = sheet(f"a,1 | b, | {note},")
    with pytest.raises(LineageError, match=r"t.csv:4: .*footnote"):
        rows(tmp_path, content, model)
    assert len(rows(tmp_path, content, model, accept=["totals"])) == 3
