"""`lineage browse` answers nobody but the holder of its token, on any route."""

import json
import socket
from urllib.request import urlopen

import pytest

from tests.server.conftest import browsing

pytestmark = pytest.mark.posix("it stops the server with a signal")

MODEL = {"m.sql": "CREATE TABLE raw (id int, word text);", "data/raw.csv": "id,word\n1,quokka\n"}
ROWS = json.dumps({"table": "raw"})
SOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "c2l4dGVlbiBsZXR0ZXJzIQ==",
}
ROUTES = [
    ("/", None, {}, 302),
    ("/dictionary/tables/raw/", None, {}, 200),
    ("/dictionary/assets/browse/rows.js", None, {}, 200),
    ("/dictionary/data/tables.js", None, {}, 200),
    ("/dictionary/nothing/", None, {}, 404),
    ("/dictionary/editions", None, SOCKET, 101),
    ("/dictionary/ask/rows", ROWS, {}, 200),
]


def test_each_route_has_each_guard(browsed):
    own, name = browsed.cookie, f"lineage-{browsed.port}"
    strangers = [
        {},
        {"Cookie": f"{name}="},
        {"Cookie": f"{name}={browsed.token[:-1]}é"},
        {"Cookie": f"lineage-1={browsed.token}"},
        own | {"Host": f"other.example:{browsed.port}"},
        own | {"Host": f"127.0.0.1.other.example:{browsed.port}"},
        own | {"Host": "127.0.0.1:1"},
        own | {"Origin": "http://other.example"},
        own | {"Origin": "http://127.0.0.1:1"},
        own | {"Origin": "null"},
        own | {"Sec-Fetch-Site": "same-site"},
    ]
    for path, body, extra, usual in ROUTES:
        for headers, expected in [(own, usual), *((one, 403) for one in strangers)]:
            status, sent, text = browsed.send(path, body, extra | headers)
            assert (path, headers, status) == (path, headers, expected)
            assert status != 403 or not ("quokka" in text or sent["Set-Cookie"])
            assert (sent["Cache-Control"], sent["X-Frame-Options"]) == ("no-store", "DENY")
            assert "frame-ancestors 'none'" in sent["Content-Security-Policy"]
            assert sent["X-Content-Type-Options"] == "nosniff"
            assert sent["Referrer-Policy"] == "no-referrer"


def test_the_printed_address_gives_the_page_and_a_strict_cookie(browsed):
    with urlopen(browsed.address) as answer:
        assert "Overview" in answer.read().decode()
        assert {"HttpOnly", "SameSite=Strict"} <= {*answer.headers["Set-Cookie"].split("; ")}
    with urlopen(f"http://127.0.0.1:{browsed.port}/?token={browsed.token}") as answer:
        assert answer.status == 200
    assert browsed.send("/dictionary/?token=%ff")[0] == 403
    status, sent, _ = browsed.send(f"/?token={browsed.token}", None, {"Host": "other.example"})
    assert (status, sent["Set-Cookie"]) == (403, None)


@pytest.mark.linux("all of 127.0.0.0/8 is this machine")
def test_it_listens_on_one_address(browsed):
    with socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.2", browsed.port))


def test_a_browser_keeps_the_token_out_of_its_address_and_its_scripts(browsed, look):
    page = look("tables/raw/")
    page.get_by_text("quokka").wait_for()
    assert (page.url, page.evaluate("document.cookie")) == (f"{browsed.root}tables/raw/", "")
    page.reload()
    page.get_by_text("quokka").wait_for()
    page.context.clear_cookies()
    assert page.reload().status == 403


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ({"table": "lineage.files"}, "has no table"),
        ({"table": "raw; DROP TABLE raw"}, "has no table"),
        ({"table": ["raw"]}, "lacks a valid"),
        ({"table": "raw", "sort": "1; --"}, "has no column"),
        ({"table": "raw", "filters": {"1=1": "x"}}, "has no column"),
        ({"table": "raw", "filters": {"id": "1 OR 1=1"}}, "holds numbers"),
        ({"table": "raw", "only": '{"id": 1}'}, "names no row"),
        ({"table": "raw", "only": "0123"}, "forgotten"),
        ({"table": "raw", "rule": "x"}, "has no column"),
    ],
)
def test_only_names_of_the_model_are_taken(browsed, asked, said):
    assert said in browsed.ask("rows", **asked)["error"]


def test_values_are_never_read_as_sql(browsed):
    for text in ("' OR ''='", "=\\' OR TRUE --", "\\", "%", "_", "$1"):
        assert browsed.ask("rows", table="raw", filters={"word": text})["rows"] == []
    assert not browsed.ask("rows", table="raw", filters={"word": "=quokka\0"}).get("rows")
    assert browsed.send("/dictionary/ask/rows", "[" * 100_000, browsed.cookie)[0] == 400
    assert browsed.send("/dictionary/../data/raw.csv", None, browsed.cookie)[0] == 404


def test_a_database_that_is_not_there_is_told_at_once(cli, tmp_path):
    (tmp_path / "m.sql").write_text(MODEL["m.sql"])
    done = cli("browse", "-m", tmp_path / "m.sql", "--db", tmp_path / "none.duckdb")
    assert (done.exit_code, done.stdout) == (1, "")
    assert "there is no such database" in done.stderr


@pytest.mark.slow
def test_a_database_alone_is_a_model(browsed):
    with browsing(browsed.db, None) as alone:
        assert alone.token != browsed.token
        assert alone.ask("rows", table="raw")["rows"][0]["cells"][:2] == ["1", "quokka"]
        assert "error" in alone.ask("rows", table="lineage.files")
