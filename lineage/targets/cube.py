"""A Cube model for each mart, with its dimensions and metrics."""

import re
from dataclasses import replace

from sqlglot import exp

from lineage.compiler.metric_queries import condition, metric_formula
from lineage.model import Column, DataType, Diagnostics, Project, Table
from lineage.model.quality import VALID_TO, Mart, Metric
from lineage.sql import trees
from lineage.sql.explicit import explicit_query
from lineage.targets.escaping import Entry, Names, filled, unsupported, yaml_text
from lineage.targets.tool_project import MARK, engine_for
from lineage.targets.write_artifacts import Artifact
from lineage.transpile import get_dialect
from lineage.transpile.quoting import quoted_name

_MEMBER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SPECIAL = re.compile(r"[{}\\$`\r]")
_TYPES = {"boolean": "boolean", "numeric": "number", "date": "time", "timestamp": "time"}


def artifacts(project: Project, dialect: str) -> list[Artifact]:
    engine_for("cube", dialect, project)
    if not project.marts:
        fix = "add a metrics document, or a quality rule to an entity"
        raise unsupported("this model has no mart, and Cube's models describe marts", None, fix)
    diagnostics, names, found = Diagnostics(), Names(), []
    for mart in sorted(project.marts.values(), key=lambda mart: not mart.is_declared):
        name = names.claim(project.tables[mart.table].relation)
        with diagnostics.collecting():
            text = yaml_text({"cubes": [{"name": name, **_cube(mart, project, dialect)}]})
            found.append(Artifact(f"model/cubes/{name}.yml", text, "cube"))
    diagnostics.settle(project.texts)
    return found


def _cube(mart: Mart, project: Project, dialect: str) -> Entry:
    table = project.tables[mart.table]
    metrics = [project.metrics[name] for name in mart.measures if _is_plain(name, project)]
    left_out = [name for name in mart.measures if not _is_plain(name, project)]
    note = f" The command lineage metrics also answers {', '.join(left_out)}." * bool(left_out)
    stored = _text(quoted_name(table.schema, table.relation))
    columns = [table.by_name[name] for name in mart.dimensions]
    for metric in (metric for metric in metrics if metric.name in mart.dimensions):
        message = f'{table.name} has a column and a metric "{metric.name}", and Cube takes only one'
        raise unsupported(message, metric.location, "rename the metric")
    members: list[Column | Metric] = [*columns, *metrics]
    for name, at in ((one.name, one.location) for one in members):
        if not _MEMBER.fullmatch(name):
            message = f'Cube cannot name a member of {table.name} "{name}"'
            raise unsupported(message, at, "use only the letters A to Z, digits and _")
    return filled(
        sql_table="" if mart.has_history else stored,
        sql=f"SELECT * FROM {stored} WHERE {VALID_TO} IS NULL" * mart.has_history,
        description=_text(table.description + note),
        dimensions=list(map(_dimension, columns)),
        measures=[_measure(metric, mart, project, dialect) for metric in metrics],
    )


def _is_plain(name: str, project: Project) -> bool:
    """Its value for a group comes from that group's rows, whatever their dates."""
    metric = project.metrics[name]
    is_timed = metric.picks or any(one.offset for one in metric.inputs)
    return not is_timed and all(_is_plain(part, project) for part in metric.parts)


def _dimension(column: Column) -> Entry:
    sql, datatype = f"{{CUBE}}.{quoted_name(column.name)}", column.type
    is_number = datatype and (datatype.is_integer or datatype.is_float)
    kind = "number" if is_number else _TYPES.get(datatype.name if datatype else "", "string")
    if kind == "time":
        sql = f"CAST({sql} AS TIMESTAMP)"
    elif kind == "string" and not (datatype and datatype.is_text):
        sql = f"CAST({sql} AS TEXT)"
    return filled(name=column.name, sql=sql, type=kind, description=_text(column.description))


def _measure(metric: Metric, mart: Mart, project: Project, dialect: str) -> Entry:
    table = project.tables[mart.table]
    value = metric.expression
    if tests := [condition(one, mart, table) for one in metric.filters]:
        value = trees.when(trees.all_of(tests), value.copy() if value else trees.literal(1))
    if metric.inputs:  # Cube writes a measure as it writes a column
        value = metric_formula(metric, lambda one: trees.column(one.metric))
        parts = (Column(name, metric.location, DataType("numeric")) for name in metric.parts)
        table = replace(table, columns=tuple(parts))
        project = replace(project, tables={**project.tables, table.name: table})
    sql = value and _value(value, table, project, dialect)
    if sql and metric.inputs:
        sql = re.sub(r'\{CUBE\}\."?(\w+)"?', r"{CUBE.\1}", sql)
    if metric.ratio:
        over, under = (f"CAST({{CUBE.{name}}} AS DOUBLE PRECISION)" for name in metric.ratio)
        sql = f"{over} / NULLIF({under}, 0)"
    kind = metric.aggregate or "number"
    return filled(name=metric.name, sql=sql, type=kind, description=_text(metric.description))


def _value(expression: exp.Expr, table: Table, project: Project, dialect: str) -> str:
    query = trees.typed_select(
        {"value": expression.copy()}, trees.aliased(trees.stored(table), "mart")
    )
    value = explicit_query(replace(table, query=query), project).selects[0].unalias()
    for node in value.find_all(exp.Column):
        node.set("table", trees.identifier(MARK))
    writer = get_dialect(dialect, project, standalone=True)
    text = writer.sql(value, table)
    for support in writer.support():
        message = f"a metric of {table.name} needs {support.name}, which Cube cannot create"
        raise unsupported(message, table.location, "compute the value in a field")
    return _text(text).replace(MARK, "{CUBE}")


def _text(text: str) -> str:
    """Cube reads each string as Jinja, then as a Python f-string, then as a JavaScript template."""
    return _SPECIAL.sub(lambda found: f"\\u{ord(found[0]):04x}", text.strip())
