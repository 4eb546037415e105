"""A page for each workflow, and the section of a table's page that leads back to its steps."""

from collections.abc import Iterator
from functools import lru_cache, partial

from markupsafe import Markup

from lineage.dictionary.diagrams.workflow_diagram import workflow_diagram
from lineage.dictionary.jinja_environment import NOTHING, macros
from lineage.dictionary.page_addresses import slug
from lineage.dictionary.page_context import Page, View
from lineage.model import Project, Table
from lineage.model.workflow import Step, Workflow

FOLDER = "workflows/"

Place = tuple[Workflow, Step]


def workflow_pages(view: View) -> Iterator[Page]:
    template, project = macros("workflows"), view.knows.project
    yield view.page(FOLDER, "Workflows", template.index(view, partial(_href, view)))
    view = view.at(2)
    href = partial(_href, view)
    places = [(one, step) for one in project.workflows.values() for step in one.steps]
    for name, workflow in project.workflows.items():
        callers = [place for place in places if place[1].workflow == name]
        diagram = workflow_diagram(workflow, view.knows.layers, partial(_target, view))
        sections = {
            "Steps": template.steps(view, href, _anchor, workflow),
            "Inputs": template.sockets(_anchor, workflow.inputs, "Default"),
            "Outputs": template.sockets(_anchor, workflow.outputs, "From"),
        }
        head = template.head(view, href, workflow, callers, diagram)
        yield view.page(f"{FOLDER}{slug(name)}/", name, head, sections)


def steps_section(view: View, table: Table) -> Markup:
    places = _places_by_table(view.knows.project).get(table.name)
    return macros("workflows").of_table(partial(_href, view), places) if places else NOTHING


@lru_cache(maxsize=1)
def _places_by_table(project: Project) -> dict[str, list[Place]]:
    found: dict[str, list[Place]] = {}
    for workflow in project.workflows.values():
        for step in workflow.steps:
            for name in step.tables:
                found.setdefault(name, []).append((workflow, step))
    return found


def _anchor(step: str) -> str:
    return f"step-{slug(step)}"


def _href(view: View, workflow: str, step: str = "") -> str:
    return f"{view.root}{FOLDER}{slug(workflow)}/index.html{step and f'#{_anchor(step)}'}"


def _target(view: View, step: Step) -> str:
    return _href(view, step.workflow) if step.workflow else f"#{_anchor(step.name)}"
