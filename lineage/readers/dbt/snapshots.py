"""The columns that dbt adds to a snapshot's query."""

from sqlglot import exp

from lineage.model import UNKNOWN_COLUMNS
from lineage.readers.dbt.entries import SnapshotConfig, Texts, listed
from lineage.readers.dbt.manifest import Node
from lineage.sql.parsing import parse_expression


def with_history_columns(query: exp.Query, outputs: list[str], node: Node) -> exp.Query:
    """A version is valid from its own time to that of the next version of its key."""
    config = node.read(node.config, SnapshotConfig)

    def expressions(given: Texts) -> list[exp.Expr]:
        texts = filter(None, listed(given))
        return [parse_expression(text, node.location, node.dialect) for text in texts]

    def following(value: exp.Expr) -> exp.Expr:
        order = exp.Order(expressions=[exp.Ordered(this=moment.copy())])
        lead = exp.Lead(this=value.copy())
        return exp.Window(this=lead, partition_by=expressions(config.unique_key), order=order)

    moment = next(iter(expressions(config.updated_at)), exp.CurrentTimestamp())
    if config.check_cols == "all":
        checked: list[exp.Expr] = [exp.column(n) for n in outputs if n != UNKNOWN_COLUMNS]
    else:
        checked = expressions(config.check_cols)
    valid_to = following(moment)
    if checked:
        changes = [exp.NullSafeNEQ(this=following(one), expression=one) for one in checked]
        valid_to = exp.case().when(exp.or_(*changes), valid_to)
    added = {
        "dbt_scd_id": exp.MD5(
            this=exp.Concat(expressions=[*expressions(config.unique_key), moment.copy()])
        ),
        "dbt_updated_at": moment,
        "dbt_valid_from": moment,
        "dbt_valid_to": valid_to,
    }
    if config.hard_deletes == "new_record":
        added["dbt_is_deleted"] = exp.Literal.string("False")
    names = config.snapshot_meta_column_names
    columns = [exp.alias_(value, (names.get(key) or key).lower()) for key, value in added.items()]
    return exp.select("*", *columns).from_(query.subquery("snapshotted", copy=False), copy=False)
