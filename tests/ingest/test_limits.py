"""Past a limit comes a refusal, within a cap on memory and time."""

import gzip
import io
import subprocess
import sys
import tarfile

import pyarrow as pa
import pytest
from pyarrow.parquet import write_table

from lineage.ingest import data_file
from lineage.model import LineageError
from tests.ingest.reading_support import parquet, rows, table, tarred, write, zipped
from tests.support import ROOT

CAPPED = """
import resource, sys
from pathlib import Path
from lineage.model import LineageError
from tests.ingest.reading_support import readings, table

resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
for name in sys.argv[2:]:
    try:
        for reading in readings(Path(sys.argv[1]), table(files=(name,))):
            list(reading)
    except LineageError as error:
        print(str(error).splitlines()[0])
print(int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) // 1024)
"""


def huge_tar_entry(kind):
    header = tarfile.TarInfo("a.csv")
    header.type, header.size = kind, 4 << 30
    return gzip.compress(header.tobuf()) + gzip.compress(bytes(1 << 22)) * 1025


def parquet_of(value, count):
    """The value is stored once, and the file does not say that it is a dictionary."""
    values, buffer = pa.DictionaryArray.from_arrays(pa.repeat(0, count), [value]), io.BytesIO()
    write_table(pa.table({"a": values}), buffer, compression="zstd", store_schema=False)
    return buffer.getvalue()


def excesses():
    ones = gzip.compress(b"1\n" * (1 << 21))
    wide = [f"c{n}" for n in range(data_file.COLUMNS + 1)]
    return {
        "bomb.csv.gz": (ones * 1000, "500 times"),
        "bomb.tgz": (huge_tar_entry(tarfile.REGTYPE), "500 times"),
        "name.tgz": (huge_tar_entry(tarfile.GNUTYPE_LONGNAME), "header is larger"),
        "bombs.zip": (zipped({f"{n}.csv.gz": ones * 20 for n in range(50)}), "500 times"),
        "repeats.parquet": (parquet_of("x" * 500_000, 100_000), "500 times"),
        "page.parquet": (parquet_of("x" * (129 << 20), 1), "500 times"),
        "line.csv.gz": (gzip.compress(b"x" * (1 << 22)) * 20, "longer than 32 MB"),
        "quote.csv.gz": (
            gzip.compress(b'a\n"') + gzip.compress((b"x" * 1023 + b"\n") * 4096) * 20,
            "not closed within 32 MB",
        ),
        "wide.csv": (",".join(wide), "10,000 columns"),
        "wide.jsonl": ("".join(f'{{"{name}": 1}}\n' for name in wide), "10,000 columns"),
    }


@pytest.mark.linux("it reads the peak of memory from /proc")
def test_a_file_past_a_limit_is_refused_quickly_and_in_little_memory(tmp_path):
    files = excesses()
    write(tmp_path, {name: content for name, (content, _) in files.items()})
    command = [sys.executable, "-c", CAPPED, tmp_path, *files]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    *refusals, megabytes = done.stdout.splitlines()
    for refusal, (name, (_, limit)) in zip(refusals, files.items(), strict=True):
        assert refusal.startswith(name)
        assert limit in refusal
    assert int(megabytes) < 600


THREE = dict.fromkeys("abc", b"a\n1\n")


@pytest.mark.parametrize(
    ("limit", "name", "content"),
    [
        ("ARCHIVE_MEMBERS", "t.zip", zipped(THREE)),
        ("ARCHIVE_MEMBERS", "t.tar", tarred(THREE)),
        ("COLUMNS", "t.parquet", parquet(dict.fromkeys("abc", (1,)))),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_a_lowered_limit(tmp_path, monkeypatch, limit, name, content):
    monkeypatch.setattr(data_file, limit, 2)
    with pytest.raises(LineageError, match="the limit"):
        rows(tmp_path, content, table("a int"), name)
