"""Past a limit comes a refusal, within a cap on memory and time."""

import subprocess
import sys

import pytest

LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 80))
MERGES = "- &a0 {}\n" + "".join(f"- &a{n} {{<<: *a{n - 1}}}\n" for n in range(1, 1400))
STARS = "".join(f", c{n + 1} AS (SELECT * FROM c{n} a, c{n} b)" for n in range(40))
TEXTS = {
    "aliases of a text": ("model.yaml", f"- &a {'x' * 10**6}\n" + "- *a\n" * 5000, "aliases stand"),
    "stars": ("model.sql", f"CREATE VIEW v AS WITH c0 AS (SELECT 1){STARS} SELECT 1", "20,000"),
    "aliases": ("model.yaml", LAUGHS, "aliases stand for more than"),
    "aliases with dashes": ("model.yaml", LAUGHS.replace("a", "-"), "aliases stand for more than"),
    "merges": ("model.yaml", MERGES, "nested too deeply"),
    "an alias in itself": ("model.yaml", "d: &d {tables: *d}", "inside the value"),
    "flow nesting": ("model.yaml", "d: " + "[" * 200_000 + "]" * 200_000, "maximum nesting"),
    "block nesting": ("model.yaml", "- " * 200_000 + "x", "maximum nesting"),
    "wildcards": ("model.yaml", "d: {tables: {t: {columns: ['c[$n=1:999999999]']}}}", "10,000"),
    "sql": ("model.sql", f"CREATE VIEW v AS SELECT {'(' * 100_000}1{')' * 100_000}", "too deeply"),
}


def _cap():
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


capped = _cap if sys.platform == "linux" else None
"""macOS refuses the cap on memory, and Windows has none. There, only the refusals are checked."""


def check(path):
    command = [sys.executable, "-m", "lineage", "check", "-m", path]
    done = subprocess.run(command, preexec_fn=capped, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr[-500:]
    return done.stderr


@pytest.mark.parametrize(("name", "text", "message"), TEXTS.values(), ids=TEXTS)
def test_text(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    assert message in check(tmp_path / name)


def test_size(tmp_path):
    with (tmp_path / "dump.sql").open("wb") as sparse:
        sparse.truncate(3 << 30)
    assert "larger than 1 GB" in check(tmp_path / "dump.sql")
