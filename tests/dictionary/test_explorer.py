"""The overview, in Chromium. The graph judges what it draws."""

import json

import networkx as nx
import pytest
from playwright.sync_api import expect

from lineage import build_graph, load_project
from lineage.dictionary.page_context import ProjectFacts
from lineage.dictionary.standalone_site import build_site
from lineage.graph.value_paths import ValuePaths
from tests.dictionary.sites import CLIPBOARD, SOURCES

REVENUE = "#table=gold.totals&column=revenue"
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True}
# What a reader takes the picture to say: the ends of each line, found by where they lie.
READ_PICTURE = """() => {
  const scale = document.querySelector(".sheet").style.scale;
  const origin = document.querySelector(".sheet").getBoundingClientRect();
  const named = (link) => {
    const values = new URLSearchParams(link.hash.slice(1));
    return [values.get("table"), values.get("column")];
  };
  const rowsOf = (tile) => [...tile.querySelectorAll(".entry")];
  const at = ({ x, y }) => {
    const isAt = (one) => {
      const box = one.getBoundingClientRect();
      const [left, top] = [origin.x + x * scale, origin.y + y * scale];
      return box.left - 9 < left && left < box.right + 9 && box.top < top && top < box.bottom;
    };
    const tile = [...document.querySelectorAll(".tile")].find(isAt);
    if (tile.matches(".stack")) return rowsOf(tile).map(named);
    return [named(rowsOf(tile).find(isAt) ?? tile.querySelector(".head"))];
  };
  const lines = [...document.querySelectorAll(".line path:not(.tip)")].flatMap((path) => {
    const [start, end] = [0, path.getTotalLength()].map((length) => path.getPointAtLength(length));
    return at(start).flatMap((a) => at(end).map((b) => [...a, ...b]));
  });
  const steps = [...document.querySelectorAll(".chain .entry + .entry")];
  return [...lines, ...steps.map((row) => [...named(row.previousSibling), ...named(row)])];
}"""


def manifest():
    """Three folders, of which one is too large to draw; a test, an exposure and a faulty model."""

    def model(name, folder, sql, **more):
        return {
            "unique_id": f"model.shop.{name}",
            "resource_type": "model",
            "name": name,
            "alias": f"{name}_v",
            "schema": "main",
            "package_name": "shop",
            "original_file_path": f"models/{folder}/{name}.sql",
            "config": {"materialized": "view"},
            "compiled_code": sql,
        } | more

    described = {"amount": {"name": "amount", "description": "Money **received**, before tax."}}
    nodes = [
        *(model(f"stg_{n}", "staging", f"SELECT {n} AS amount, 1 AS id") for n in range(50)),
        *(model(f"int_{n}", "middle", f"SELECT * FROM main.stg_{n}_v") for n in range(40)),
        model("sales", "marts", "SELECT id, amount FROM main.int_7_v", columns=described),
        model("refunds", "marts", "SELECT -amount AS refundAmount FROM main.stg_45_v"),
        model("broken", "marts", "SELECT nothing FROM main.sales_v"),
        {
            "unique_id": "test.shop.not_null_sales_id",
            "resource_type": "test",
            "name": "not_null_sales_id",
            "package_name": "shop",
            "original_file_path": "models/marts/schema.yml",
            "test_metadata": {"name": "not_null", "kwargs": {"column_name": "id"}},
            "column_name": "id",
            "attached_node": "model.shop.sales",
            "depends_on": {"nodes": ["model.shop.sales"]},
        },
    ]
    board = {
        "unique_id": "exposure.shop.board",
        "resource_type": "exposure",
        "name": "board",
        "label": "Weekly board",
        "type": "dashboard",
        "package_name": "shop",
        "original_file_path": "models/exposures.yml",
        "depends_on": {"nodes": ["model.shop.sales"]},
    }
    version = "https://schemas.getdbt.com/dbt/manifest/v12.json"
    return {
        "metadata": {"dbt_schema_version": version, "adapter_type": "duckdb"},
        "nodes": {node["unique_id"]: node for node in nodes},
        "sources": {},
        "exposures": {board["unique_id"]: board},
    }


@pytest.fixture(scope="module")
def dbt_site(sites_folder):
    (path := sites_folder / "manifest.json").write_text(json.dumps(manifest()))
    folder = sites_folder / "under" / "explored"
    build_site(ProjectFacts(load_project(path, allow_gaps=True)), folder)
    return folder


def settled(page):
    page.wait_for_selector(".explorer[data-scene]:not([aria-busy])")
    return page


def go(page, address):
    page.evaluate("(hash) => { location.hash = hash }", address)
    return settled(page)


def press(page, name, within=".explorer", role="link"):
    page.locator(within).get_by_role(role, name=name, exact=True).click()
    settled(page)


def lines(page):
    return set(map(tuple, settled(page).evaluate(READ_PICTURE)))


def links(page):
    return {(source, target) for source, _, target, _ in lines(page)}


def open_all(page):
    while (more := settled(page).locator(".frame .more")).count():
        more.first.click()


@pytest.mark.parametrize("name", ["shop", "claims", "large"])
def test_the_picture_has_every_link_and_no_other(visit, name):
    graph = build_graph(load_project(SOURCES[name]))
    page = visit(name)
    expect(page.locator(".tile").first).to_be_in_viewport()
    open_all(page)
    assert links(page) == set(graph.tables.edges)


def test_a_dense_model_with_a_cycle_hides_no_link_and_its_routine_is_found(visit, sites_folder):
    script = [
        *(f"CREATE TABLE t{n} (a int);" for n in range(18)),
        *(f"INSERT INTO t{n} SELECT a FROM t{m};" for n in range(18) for m in range(n)),
        "CREATE TABLE here (a int); CREATE TABLE there (a int);",
        """CREATE PROCEDURE swap_sides() LANGUAGE plpgsql AS $$ BEGIN
          INSERT INTO here SELECT a FROM there; INSERT INTO there SELECT a FROM here; END $$;""",
    ]
    facts = ProjectFacts(load_project({"dense.sql": "\n".join(script)}))
    build_site(facts, site := sites_folder / "under" / "dense")
    page = visit(site)
    assert links(page) == set(facts.graph.tables.edges)
    expect(page.get_by_text("point at a box")).to_be_visible()
    page.locator(".tile .head").filter(has=page.get_by_text("t0", exact=True)).hover()
    expect(page.locator(".line.lit:visible")).to_have_count(17)
    assert links(go(page, "table=here")) == {("here", "there"), ("there", "here")}
    page.locator(".finder input").fill("swap")
    expect(page.locator("[role=option]")).to_have_text("swap_sidesprocedure")
    page = settled(visit(site, has_touch=True))
    first = page.locator(".tile .head").filter(has=page.get_by_text("t0", exact=True))
    first.tap()
    expect(page.locator(".line.lit:visible")).to_have_count(17)
    assert "table=" not in page.url
    first.tap()
    page.wait_for_url("**table=t0")


def test_a_table_shows_just_its_upstream_and_downstream(visit):
    page = settled(visit("large"))
    press(page, "step20", ".tree")
    open_all(page)
    assert links(page) == {("wide", "step0"), *((f"step{n}", f"step{n + 1}") for n in range(32))}
    go(page, "table=step20&up=1&down=1")
    assert links(page) == {("step19", "step20"), ("step20", "step21")}
    expect(page.locator(".stepper.inputs")).to_contain_text("1 of 21")
    press(page, "One more hop upstream")
    press(page, "One hop fewer downstream")
    assert links(page) == {("step18", "step19"), ("step19", "step20")}
    press(page, "Show 1 more upstream of step18")
    assert ("step17", "step18") in links(page)
    press(page, "All downstream")
    expect(page.locator(".stepper.outputs b")).to_have_text("12")


@pytest.mark.parametrize("served", [False, True], ids=["disk", "sub-path"])
def test_a_column_shows_its_value_and_on_request_what_steers_it(visit, served):
    page = settled(visit("shop", "#table=gold.totals", served))
    assert page.evaluate("Lineage.data.size") == 2
    page.locator(".panel").get_by_role("link", name="revenue").click()
    value = {
        ("shop.sales_2022", "cents", "shop.sales", "cents"),
        ("shop.sales_2023", "cents", "shop.sales", "cents"),
        ("shop.sales", "cents", "shop.buyers", "spent"),
        ("shop.buyers", "spent", "gold.totals", "revenue"),
    }
    assert lines(page) == value
    expect(page.locator(".chosen-column .list a")).to_have_text(
        ["sales_2022.cents", "sales_2023.cents"]
    )
    press(page, "What steers it")
    assert lines(page) >= {*value, ("shop.buyers", "born", "gold.totals", "revenue")}
    expect(page.locator(".line.main")).to_have_count(len(value))
    expect(page.locator(".chosen-column")).to_contain_text("buyers.born")
    page.get_by_role("link", name="Open the column's page").click()
    expect(page.locator(".lineage h1")).to_have_text("revenue")


@pytest.mark.parametrize("name", ["claims", "awkward"])
def test_every_walk_is_the_one_that_the_graph_gives(visit, name):
    graph = build_graph(load_project(SOURCES[name]))
    values = ValuePaths(graph)
    nodes = list(values.inputs)
    found = visit(name).evaluate(
        """async (nodes) => {
          const model = await Lineage.model();
          const walk = async ([table, column], side) => {
            const start = model.node(model.tables.get(table), column);
            const { hops } = await model.walk([start], side, (edge) => edge.value);
            return [...hops].map(([node, hop]) => [node.table.name, node.column, hop]);
          };
          const both = (node) => Promise.all([walk(node, "inputs"), walk(node, "outputs")]);
          return Promise.all(nodes.map(both));
        }""",
        list(map(list, nodes)),
    )
    inputs = nx.DiGraph(dict(values.inputs))
    for node, sides in zip(nodes, found, strict=True):
        for arcs, side in zip((inputs, inputs.reverse(copy=False)), sides, strict=True):
            assert {(t, c): hop for t, c, hop in side} == nx.shortest_path_length(arcs, node)


def test_a_large_model_opens_on_a_map_whose_counts_open_to_their_links(visit, dbt_site):
    page = settled(visit(dbt_site))
    expect(page.locator(".tile .head b")).to_have_text(["staging", "middle", "marts", "exposures"])
    expect(page.locator(".tile .entry", has_text="sales")).to_be_in_viewport()
    expect(page.locator(".line")).to_have_count(0)
    press(page, "and 30 more")
    expect(page.locator(".tile").first.locator(".entry")).to_have_count(50)
    page.locator(".tile").nth(1).hover()
    expect(page.locator("[data-role=upstream] .head b")).to_have_text("staging")
    press(page, "staging 1")
    assert links(page) == {("main.stg_45_v", "main.refunds_v")}
    press(page, "marts", ".trail")
    press(page, "Show 1 more upstream of sales")
    expect(page.locator(".outside .head b")).to_have_text("int_7")
    press(page, "All tables")
    press(page, "Show as tables")
    assert len(links(page)) == 44


def test_the_tree_groups_by_folder_schema_or_layer(visit, dbt_site):
    page = settled(visit(dbt_site))
    press(page, "Contents of staging", role="button")
    expect(page.locator(".tree a", has_text="stg_").nth(2)).to_have_text("stg_2")
    press(page, "stg_7", ".tree")
    press(page, "Group by schema")
    expect(page.locator(".trail a")).to_have_text(["All tables", "main", "stg…", "stg_7"])
    press(page, "Group by layer")
    expect(page.locator(".tree [aria-current]")).to_have_text("stg_7")
    press(page, "Browse", role="button")
    expect(page.locator(".tree")).to_be_hidden()


def test_the_panel_has_tests_gaps_and_the_exposures_at_the_end(visit, dbt_site):
    page = settled(visit(dbt_site, "#table=model.shop.sales&column=id"))
    expect(page.locator(".chosen-column .test")).to_have_text("not_null")
    expect(page.locator(".chosen-column .warning")).to_contain_text("was not followed")
    assert ("main.sales_v", "id", "exposure.shop.board", None) in lines(page)
    expect(page.locator(".line.maybe")).to_have_count(1)
    page.locator(".panel").get_by_role("link", name="amount").click()
    expect(page.locator(".chosen-column")).to_contain_text("Money received, before tax.")
    page.locator(".panel").get_by_role("link", name="Weekly board").click()
    assert {source for source, _ in links(page)} == {"main.sales_v", "main.int_7_v", "main.stg_7_v"}


def test_search_finds_dbt_names_and_shows_them_on_the_canvas(visit, dbt_site):
    page = settled(visit(dbt_site))
    for query, trail in [
        ("model.shop.int_1", "int_1"),
        ("refund amount", "refundAmount"),
        ("weekly", "Weekly board"),
        ("main.sales_v.id", "id"),
    ]:
        page.locator(".finder input").fill(query)
        page.keyboard.press("Enter")
        expect(page.locator(".trail a").last).to_have_text(trail, ignore_case=True)


def test_long_lists_in_the_panel_open_and_filter(visit):
    page = settled(visit("large", "#table=step0&column=a"))
    press(page, "and 45 more", ".panel", "button")
    expect(page.locator(".chosen-column .list a")).to_have_count(50)
    go(page, "table=wide").get_by_label("Filter the columns").fill("c4")
    expect(page.locator(".fields > :visible")).to_have_count(11)


def test_back_restores_the_view_and_a_link_holds_only_the_selection(visit):
    page = settled(visit("shop", REVENUE, True, permissions=CLIPBOARD))
    sheet = page.locator(".sheet")
    width = sheet.bounding_box()["width"]
    press(page, "Zoom in", role="button")
    page.locator(".tile .head").nth(1).hover()
    page.keyboard.down("Control")
    page.mouse.wheel(0, -50)
    page.keyboard.up("Control")
    page.wait_for_function(f"document.querySelector('.sizer').clientWidth > {1.5 * width}")
    left, box = sheet.bounding_box()["x"], page.locator(".tile .head").nth(1).bounding_box()
    page.mouse.move(box["x"] + 70, box["y"] + 9)
    page.mouse.down()  # a drag that starts on a link does not follow it
    page.mouse.move(box["x"] + 30, box["y"] + 9, steps=3)
    page.mouse.up()
    seen = sheet.bounding_box()
    assert seen["x"] == pytest.approx(left - 40, abs=2)

    press(page, "Copy link", role="button")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()").endswith(f"index.html{REVENUE}")
    for away in ("All tables", "Open the column's page →"):
        page.get_by_role("link", name=away.removesuffix(" →")).click()
        page.go_back()
        expect(settled(page).locator(".entry.focus")).to_contain_text("revenue")
        assert sheet.bounding_box() == pytest.approx(seen, abs=1)
    press(page, "Fit", role="button")
    assert sheet.bounding_box()["width"] == pytest.approx(width, abs=2)


def test_the_keyboard_alone_explores(visit):
    page = settled(visit("shop"))

    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("(wanted) => document.activeElement.matches(wanted)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to(".tree a")
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".tree a", has_text="totals")).to_be_hidden()
    for key in ("ArrowRight", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".panel h2")).to_have_text("totals")
    tab_to(".tile:not(.focus) .head")
    expect(page.locator(".line.lit")).not_to_have_count(0)
    page.keyboard.press("Enter")
    expect(settled(page).locator(".tile.focus .head")).to_be_focused()
    tab_to(".fields a")
    page.keyboard.press("Enter")
    width = settled(page).locator(".sizer").bounding_box()["width"]
    page.keyboard.press("-")
    assert page.locator(".sizer").bounding_box()["width"] < width
    page.keyboard.press("Escape")
    expect(page.locator(".tile.focus")).to_be_visible()


def test_a_phone_taps_and_pinches(visit):
    page = settled(visit("shop", **PHONE))
    page.get_by_role("button", name="Browse").tap()
    page.locator(".tree a", has_text="buyers").tap()
    expect(page.locator(".tree")).to_be_hidden()
    expect(settled(page).locator(".tile.focus")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Details").tap()
    expect(page.locator(".panel")).to_be_hidden()
    width, touch = (
        page.locator(".sizer").bounding_box()["width"],
        page.context.new_cdp_session(page),
    )
    for kind, spread in (("touchStart", 30), ("touchMove", 60), ("touchMove", 90)):
        fingers = [{"x": 180 + side * spread, "y": 500} for side in (-1, 1)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    page.wait_for_function(f"document.querySelector('.sizer').clientWidth > {1.4 * width}")


def test_an_address_that_is_out_of_date_says_so_and_shows_what_it_can(visit):
    page = settled(visit("shop", "#table=gold.totals&column=gone&up=x&by=__proto__&whole=z"))
    expect(page.locator(".notice")).to_have_text("totals has no column gone.")
    expect(page.locator(".tile.focus b")).to_have_text("totals")
    expect(go(page, "table=constructor").locator(".notice")).to_contain_text("no table")
