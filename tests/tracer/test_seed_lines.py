"""A seed's row is found in its file, however that writes its dates."""

import pytest

from lineage.ingest import DataFile
from lineage.model import Column, DataType, Loading, Location, Table, TableKind
from lineage.tracer.seed_lines import SeedLines


@pytest.mark.parametrize(
    ("days", "lines"),
    [
        (["2020-05-01", "2020-01-05"], [3]),
        (["2020/5/1", "2020/1/5"], [3]),
        (["05/01/2020", "01/05/2020", "12/31/2020"], [3]),
        (["05.01.20", "01.05.20", "31.12.20"], [2]),
        (["1-May-2020", "", "5-Jan-2020"], [4]),
        (["January 5, 2020"], [2]),
        (["01/05/2020", "01/05/2020"], [2, 3]),
        (["05/01/2020", "01/05/2020"], []),  # either could be meant
    ],
)
def test_dates(tmp_path, days, lines):
    path, at = tmp_path / "s.csv", Location("s.csv")
    path.write_text("id,day\n" + "".join(f'1,"{day}"\n' for day in days))
    columns = Column("id", at, DataType("integer")), Column("day", at, DataType("date"))
    table = Table(None, "s", at, TableKind.TABLE, columns=columns, loading=Loading(("s.csv",)))
    found = SeedLines(table, DataFile("s.csv", path, path.stat().st_size))
    assert found.of({"id": "1", "day": "2020-01-05"}) == lines
