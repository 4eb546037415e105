"""A closed pipe, a full disk, a poor terminal and Ctrl-C: a message or silence, no traceback."""

import io
import os
import socket
import subprocess
import sys

import pytest

from lineage.cli import main
from tests.dictionary.sites import contents
from tests.support import MODELS, full_disk

TRACE = ("trace", "customers.total", "--where", "customer = 'ADA'")
PRINTING = [
    ("--help",),
    ("run", "--help"),
    ("check",),
    ("column", "total"),
    ("compile",),
    ("graph",),
    ("introspect", "models/data/orders.csv"),
    ("metrics",),
    ("plan", ".", "."),
    ("record", "orders.csv:2"),
    ("run",),
    ("schema", "domain"),
    TRACE,
]


@pytest.fixture
def starter(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("init").exit_code == 0
    return tmp_path


def status_with(stdout, arguments):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
        patch.setattr(sys, "stdout", stdout)
        main(arguments)
    return ended.value.code


def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    return os.fdopen(writer, "w")


@pytest.mark.posix("Windows reports a closed pipe as an invalid argument")
def test_every_command_ends_quietly_at_a_closed_pipe(cli, starter, capsys):
    cli("run")
    for arguments in PRINTING:
        assert (status_with(closed_pipe(), arguments), capsys.readouterr().err) == (141, "")


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_result_that_fills_the_disk_is_a_fault(tmp_path, unbuffered):
    resource = pytest.importorskip("resource", reason="Windows cannot limit the size of files")
    with (tmp_path / "graph.json").open("w") as file:
        done = subprocess.run(
            [sys.executable, "-B", "-m", "lineage", "graph", "-m", MODELS / "climate"],
            stdout=file,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        )
    said = b"error: the result is cut short: File too large\n   = make room, and run it again\n"
    assert (done.returncode, done.stderr) == (1, said)


@pytest.mark.parametrize("command", [("build",), ("compile", "--target", "dbt")])
def test_a_full_disk_leaves_the_folder_as_it_was(cli, starter, command):
    assert cli(*command, "--out", "out").exit_code == 0
    before = contents(starter / "out")
    with full_disk(600):
        result = cli(*command, "-m", MODELS / "climate", "--out", "out")
    assert result.exit_code == 1
    assert "out: error: cannot write to this folder: File too large" in result.stderr
    assert contents(starter / "out") == before


def test_a_terminal_without_utf8_gets_ascii_lines_and_a_file_gets_utf8(starter):
    (starter / "models/more.sql").write_text(
        'CREATE VIEW v AS SELECT total "é名" FROM shop.customers', "utf-8"
    )

    def printed(*arguments):
        stdout = io.TextIOWrapper(io.BytesIO(), encoding="latin-1")
        assert status_with(stdout, ("column", "é名", *arguments)) == 0
        return stdout.buffer.getvalue()

    tree = printed().decode("latin-1")
    assert tree.startswith("v.é\\u540d  numeric · gold\n| ")
    assert "\n`-- shop.customers.total" in tree
    assert ",é名," in printed("--format", "csv").decode("utf-8")


@pytest.mark.parametrize(
    ("cause", "status", "said"),
    [
        (KeyboardInterrupt, 130, "interrupted"),
        (RecursionError, 1, "error: this model is nested too deeply"),
    ],
)
def test_a_sudden_end_is_explained(cli, starter, monkeypatch, cause, status, said):
    def interrupt(*arguments, **_):
        raise cause

    monkeypatch.setattr("lineage.cli.options.read_project", interrupt)
    result = cli("graph")
    assert (result.exit_code, result.stdout, result.stderr.splitlines()[0]) == (status, "", said)


@pytest.mark.posix("Windows lets a second server bind the port")
def test_a_port_in_use_is_named(cli, starter):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = cli("serve", "--port", port)
    assert result.exit_code == 1
    assert f"error: cannot serve on port {port}: Address already in use" in result.stderr
