"""A build replaces the last one whole or not at all, and harms nothing else."""

import errno
from pathlib import Path

import pytest

from lineage import LineageError
from lineage.dictionary.output_folder import replacing
from tests.dictionary.sites import contents

FIRST = {"index.html": b"1", "pages/gone/index.html": b"1", "old/file": b"1"}
SECOND = {"index.html": b"2", "pages/new/index.html": b"2"}


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def build(out, files):
    with replacing(out) as folder:
        put(folder, files)


def site_in(out):
    return {name: text for name, text in contents(out).items() if not name.startswith(".lineage")}


@pytest.fixture
def out(tmp_path):
    build(tmp_path / "out", FIRST)
    return tmp_path / "out"


def test_a_build_replaces_its_own_files_and_keeps_all_others(out):
    own = {"CNAME": b"x", ".git/HEAD": b"x", "pages/gone/notes.txt": b"x", "old/mine/a": b"x"}
    put(out, own)
    (out / "pages/empty").mkdir()
    for _ in range(2):
        build(out, SECOND)
        assert site_in(out) == SECOND | own
        assert (out / "pages/empty").is_dir()


def test_a_folder_that_we_did_not_write_is_refused(tmp_path):
    put(tmp_path, {"thesis.txt": b"x"})
    with pytest.raises(LineageError, match="did not write"):
        build(tmp_path, FIRST)
    assert contents(tmp_path) == {"thesis.txt": b"x"}


def test_a_file_that_we_did_not_write_is_not_overwritten(out):
    put(out, {"pages/new/index.html": b"mine"})
    with pytest.raises(LineageError, match="did not write"):
        build(out, SECOND)
    assert site_in(out) == FIRST | {"pages/new/index.html": b"mine"}


@pytest.mark.parametrize(
    ("fault", "seen"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), LineageError)],
)
def test_a_build_that_stops_leaves_the_old_site(out, fault, seen):
    before = contents(out)
    with pytest.raises(seen), replacing(out) as folder:
        put(folder, SECOND)
        raise fault
    assert contents(out) == before


@pytest.mark.parametrize("renames", range(5))
def test_an_interrupted_swap_is_undone(out, monkeypatch, renames):
    rename, calls = Path.rename, iter(range(100))

    def interrupted(source, target):
        rename(source, target)
        if next(calls) == renames:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        build(out, SECOND)
    assert site_in(out) == FIRST
    build(out, SECOND)
    assert site_in(out) == SECOND


def test_a_second_build_at_once_is_refused(out):
    with replacing(out) as folder:
        put(folder, SECOND)
        with pytest.raises(LineageError, match="another lineage build"):
            build(out, FIRST)
    assert site_in(out) == SECOND
