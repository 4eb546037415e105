"""The manual's commands run, and print what it shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from lineage.cli import main
from tests.support import MODELS, ROOT

BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "site").glob("*.md"))]
# These need a server, another tool or the reader's own files; other tests cover them.
NOT_RUN = re.compile(
    r"lineage (serve|browse)|psql|://|\$LINEAGE_DB|manifest\.json|origin/main|shop\.sql|warehouse/"
    r"|data/\*\.csv|--data data"
)


def steps(page):
    """Each file to write, and each command with the output that is shown for it, if any."""
    for language, title, text in BLOCK.findall(page.read_text()):
        if title:
            yield "file", title, text
        elif language == "python" and text.startswith("import lineage"):
            yield "python", text, None
        elif language == "console":
            command, _, shown = text.removeprefix("$ ").partition("\n")
            yield "shell", command, shown
        elif language == "sh":
            yield from (("shell", line, None) for line in text.replace("\\\n", "").splitlines())


def runnable(page):
    return [
        (kind, text, more)
        for kind, text, more in steps(page)
        if kind == "file"
        or ((kind == "python" or text.startswith("lineage ")) and not NOT_RUN.search(text))
    ]


@pytest.mark.posix("the manual's commands are for sh")
@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=lambda page: page.name)
def test_commands(page, tmp_path):
    if page.name != "tutorial.md":
        shutil.copytree(MODELS, tmp_path / "models")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for kind, text, more in runnable(page):
        if kind == "file":
            (tmp_path / text).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / text).write_text(more)
            continue
        command = [sys.executable, "-c", text] if kind == "python" else ["sh", "-c", text]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{text}\n{done.stderr}"
        assert more is None or done.stdout == more, text


@pytest.mark.parametrize("name", main.list_commands(None))
def test_help_has_an_example(cli, name):
    assert re.search(rf"Examples?:\n.*lineage {name}", cli(name, "--help").stdout, re.DOTALL)
