"""Built sites, and a Chromium in which any console error or remote request fails the test."""

import functools
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import sync_playwright

from lineage import load_project
from lineage.dictionary.page_context import ProjectFacts
from lineage.dictionary.standalone_site import build_site
from tests.dictionary.sites import SOURCES
from tests.support import unavailable


@pytest.fixture(scope="session")
def sites_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("sites")


@pytest.fixture(scope="session")
def site(sites_folder):
    """A function from the name of a model in SOURCES to its built site."""

    @functools.cache
    def build(name):
        build_site(ProjectFacts(load_project(SOURCES[name])), sites_folder / "under" / name)
        return sites_folder / "under" / name

    return build


@pytest.fixture(scope="session")
def server(sites_folder):
    """The address that serves `sites_folder`, so that every site lies on a sub-path."""

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *args):
            pass

    handler = functools.partial(Handler, directory=sites_folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or unavailable("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, site, server):
    """A function that opens a page of a site's dictionary, from disk unless `served`."""
    faults, contexts = [], []

    def open_page(name, path="", served=False, **options):
        folder = site(name) if isinstance(name, str) else name
        base = f"{server}/under/{folder.name}" if served else folder.as_uri()
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith(base) or faults.append(sent.url))
        folder_name, _, fragment = path.partition("#")
        page.goto(f"{base}/dictionary/{folder_name}index.html" + (fragment and f"#{fragment}"))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
