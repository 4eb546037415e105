"""A page for each workflow and tool, and the section that leads from a table to its steps."""

from collections.abc import Iterator
from functools import lru_cache, partial

from markupsafe import Markup

from lineage.dictionary.jinja_environment import NOTHING, macros
from lineage.dictionary.page_addresses import slug
from lineage.dictionary.page_context import Page, PageContext
from lineage.model import Project, Table
from lineage.model.workflow import Step, Workflow

FOLDER = "workflows/"

Place = tuple[Workflow, Step]


def workflow_pages(ctx: PageContext) -> Iterator[Page]:
    from lineage.dictionary.diagrams.compose import workflow_diagram  # which imports Graphviz

    template, project = macros("workflows"), ctx.facts.project
    yield ctx.page(FOLDER, "Workflows", template.index(ctx, partial(_href, ctx)))
    ctx = ctx.at(2)
    href = partial(_href, ctx)
    places = [(one, step) for one in project.workflows.values() for step in one.steps]
    for name, workflow in project.workflows.items():
        callers = [place for place in places if name in (place[1].workflow, place[1].tool)]
        diagram = workflow.steps and workflow_diagram(
            workflow, ctx.facts.layers, partial(_target, ctx)
        )
        sections = {
            "Steps": template.steps(ctx, href, _anchor, workflow),
            "Inputs": template.sockets(_anchor, workflow.inputs, "Default"),
            "Outputs": template.sockets(
                _anchor, workflow.outputs, "Files" if workflow.is_tool else "From"
            ),
        }
        head = template.head(ctx, href, workflow, callers, diagram)
        yield ctx.page(f"{FOLDER}{slug(name)}/", name, head, sections)


def steps_section(ctx: PageContext, table: Table) -> Markup:
    places = _places_by_table(ctx.facts.project).get(table.name)
    return macros("workflows").of_table(partial(_href, ctx), places) if places else NOTHING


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


def _href(ctx: PageContext, workflow: str, step: str = "") -> str:
    return f"{ctx.root}{FOLDER}{slug(workflow)}/index.html{step and f'#{_anchor(step)}'}"


def _target(ctx: PageContext, step: Step) -> str:
    return _href(ctx, step.workflow) if step.workflow else f"#{_anchor(step.name)}"
