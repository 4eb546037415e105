import pytest

from lineage.model import LineageError
from lineage.runtime.files import limits
from tests.runtime.files.reading_support import rows, table

SALES = table("shop text; town text; sold text; paid text")
ABOVE = "shop;town;sold;paid\na;x;1;1.000,25\nb;y;2;2,50\nc;z;2;(1,00)\n"


@pytest.fixture(autouse=True, params=[8, 1000])
def chunk_size(request, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_BYTES", request.param)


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
        ("Total;;5;1.001,75\nd;w;1;1", 5),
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
