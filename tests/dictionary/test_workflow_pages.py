import pytest

from lineage import load_project
from lineage.dictionary.page_context import ProjectFacts
from lineage.dictionary.standalone_site import build_site
from tests.dictionary.sites import body, text_of
from tests.support import ROOT


@pytest.fixture(scope="module")
def built(sites_folder):
    project = load_project(ROOT / "tests/readers/cwl/ingest")
    build_site(ProjectFacts(project), sites_folder / "under/workflows")
    return sites_folder / "under/workflows"


def test_a_step_leads_to_its_table_and_back(visit, built):
    page = visit(built, "workflows/nightly.cwl/")
    page.locator(".lineage-diagram a", has_text="care.visits").click()
    assert page.url.endswith("/tables/care.visits/index.html")
    page.get_by_role("link", name="join", exact=True).click()
    assert page.locator(":target").inner_text() == "join"


def test_a_step_leads_into_its_sub_workflow(visit, built):
    page = visit(built, "workflows/nightly.cwl/")
    page.locator(".lineage-diagram a", has_text="summarize").click()
    assert page.locator(".lineage h1").inner_text() == "nightly.cwl#summarize"
    assert "summarize in nightly.cwl" in page.locator(".lineage dl").first.inner_text()


def test_the_diagram_has_each_step_and_each_wait(built):
    diagram = body(built, "workflows/nightly.cwl/").select_one(".lineage-diagram")
    names = [name.get_text() for name in diagram.select("text.name")]
    assert names == ["Inputs", "fetch", "load", "join", "summarize"]
    assert len(diagram.select(".edge:not(.dashed)")) == 3
    assert "for each table" in diagram.get_text()


def test_a_remote_tool_is_only_shown(built):
    steps = text_of(built, "workflows/nightly.cwl/", "Steps")
    assert "https://workflows.invalid/fetch.cwl remote, not read" in steps
