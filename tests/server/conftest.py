"""A running `lineage browse`, on each engine, and a browser that has its token."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from lineage.cli import main
from tests.dictionary.conftest import browser  # noqa: F401

expect.set_options(timeout=30_000)


class Browsed:
    def __init__(self, address, model, db):
        self.address, self.model, self.db = address, model, db
        parts = urlsplit(address)
        self.port, self.token = parts.port, parts.query.removeprefix("token=")
        self.root = f"http://127.0.0.1:{self.port}/dictionary/"
        self.cookie = {"Cookie": f"lineage-{self.port}={self.token}"}

    def send(self, path, body=None, headers=None):
        """The status, the headers and the text of the answer. It has no token unless given one."""
        connection = HTTPConnection("127.0.0.1", self.port)
        try:
            connection.request("GET" if body is None else "POST", path, body, headers or {})
            answer = connection.getresponse()
            return answer.status, answer.headers, answer.read().decode()
        finally:
            connection.close()

    def ask(self, name, **asked):
        _, headers, text = self.send(f"/dictionary/ask/{name}", json.dumps(asked), self.cookie)
        return json.loads(text) if "json" in headers["Content-Type"] else text

    def run(self):
        done = CliRunner().invoke(main, ["run", "-m", str(self.model), "--db", self.db])
        assert done.exit_code == 0, done.output


@contextmanager
def browsing(model, db, *options):
    """It must end at a signal, and without a traceback."""
    command = [sys.executable, "-m", "lineage", "browse", "--no-open", "-m", model]
    command += ["--db", db] if db else []
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # With this, a backslash would end a quoted value.
    settings = os.environ | {"PGOPTIONS": "-c standard_conforming_strings=off"}
    with subprocess.Popen([*command, *options], env=settings, **pipes) as process:
        try:
            address = process.stdout.readline().strip()
            assert address, process.stderr.read()
            yield Browsed(address, model, db)
        finally:
            process.terminate()
            said = process.communicate(timeout=30)[1]
    assert "Traceback" not in said, said


@pytest.fixture(scope="module", params=["duckdb", pytest.param("postgres", marks=pytest.mark.slow)])
def browsed(request, tmp_path_factory):
    """The server of the module's MODEL: a folder, or the text of each file by its path."""
    folder, model = tmp_path_factory.mktemp("browsed"), request.module.MODEL
    if isinstance(files := model, dict):
        model = folder / "model"
        for name, text in files.items():
            (model / name).parent.mkdir(parents=True, exist_ok=True)
            (model / name).write_text(text, encoding="utf-8")
    is_file = request.param == "duckdb"
    db = str(folder / "warehouse.duckdb") if is_file else request.getfixturevalue("new_postgres")()
    Browsed("", model, db).run()
    with browsing(model, db) as server:
        yield server


@pytest.fixture
def look(browser, browsed):  # noqa: F811
    """A function that opens a page, such as `tables/orders/`, at a view.

    A fault of a script, a broken security policy or a request to another server fails the test.
    """
    faults, context = [], browser.new_context()

    def open_page(path="", is_live=False, **view):
        page = context.new_page()
        if not is_live:  # an earlier test's edit would reload it at any moment
            page.route_web_socket("**/editions", lambda socket: None)
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda sent: browsed.root in sent.url or faults.append(sent.url))
        page.goto(f"{browsed.root}{path}?{urlencode({'token': browsed.token, **view})}")
        return page

    yield open_page
    context.close()
    assert faults == []
