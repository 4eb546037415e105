"""The columns that dbt adds to a snapshot's query."""

from sqlglot import exp

from lineage.model import UNKNOWN_COLUMNS
from lineage.readers.dbt.manifest import Node
from lineage.sql.parsing import parse_expression


def with_history_columns(query: exp.Query, outputs: list[str], node: Node) -> exp.Query:
    """A version is valid from its own time to that of the next version of its key."""

    def expressions(key: str) -> list[exp.Expr]:
        given = node.config.get(key) or []
        texts = [given] if isinstance(given, str) else given
        return [parse_expression(text, node.location, node.dialect) for text in texts]

    def following(value: exp.Expr) -> exp.Expr:
        order = exp.Order(expressions=[exp.Ordered(this=moment.copy())])
        lead = exp.Lead(this=value.copy())
        return exp.Window(this=lead, partition_by=expressions("unique_key"), order=order)

    moment = next(iter(expressions("updated_at")), exp.CurrentTimestamp())
    if node.config.get("check_cols") == "all":
        checked: list[exp.Expr] = [exp.column(n) for n in outputs if n != UNKNOWN_COLUMNS]
    else:
        checked = expressions("check_cols")
    valid_to = following(moment)
    if checked:
        changes = [exp.NullSafeNEQ(this=following(one), expression=one) for one in checked]
        valid_to = exp.case().when(exp.or_(*changes), valid_to)
    added = {
        "dbt_scd_id": exp.MD5(
            this=exp.Concat(expressions=[*expressions("unique_key"), moment.copy()])
        ),
        "dbt_updated_at": moment,
        "dbt_valid_from": moment,
        "dbt_valid_to": valid_to,
    }
    if node.config.get("hard_deletes") == "new_record":
        added["dbt_is_deleted"] = exp.Literal.string("False")
    names = node.config.get("snapshot_meta_column_names") or {}
    columns = [exp.alias_(value, (names.get(key) or key).lower()) for key, value in added.items()]
    return exp.select("*", *columns).from_(query.subquery("snapshotted", copy=False), copy=False)
