"""A table's rows for its page: filtered, sorted and paged by the engine."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sqlglot import exp

from lineage.compiler.incoming_rows import origin_of
from lineage.db import Engine
from lineage.model import Column, Table, fault
from lineage.model.datatype import TEXT
from lineage.model.quality import FAILED_RULES, FLAGS, KEY_FAULT, KEY_VALUES, RAW, RESOLVED_AT
from lineage.server.data_requests import DataHandler
from lineage.sql import trees
from lineage.sql.dependencies import upstream
from lineage.tracer.row_identity import has_value, identifying, is_ordered, printed, value_from
from lineage.tracer.stored_tables import Warehouse
from lineage.tracing import Tracer
from lineage.transpile import get_dialect
from lineage.transpile.prepare import native

PAGE_SIZE = 25
_MOST_SORTED = 100_000
"""A larger table is shown in the order in which it is stored, until a column is chosen."""
_LONGEST_CELL = 2000
_FIRST_OF_REJECTS = (FAILED_RULES, KEY_VALUES, RAW, KEY_FAULT[0])
_COMPARISONS = {"<": exp.LT, "<=": exp.LTE, ">": exp.GT, ">=": exp.GTE}
_FILTER = re.compile(r"(!?)(<=|>=|[<>=]|) ?(.*)", re.DOTALL)


class Rows(DataHandler):
    async def respond(self) -> dict[str, Any]:
        return await self.with_engine(self._answer)

    def _answer(self, engine: Engine) -> dict[str, Any]:
        table = self._find(engine)
        if gap := self._warehouse.lacking.get((table.name, None)):
            return {"unbuilt": gap.reason, "fix": gap.fix}
        return self._read(engine, table, trees.all_of(self._conditions(table)))

    def _find(self, engine: Engine) -> Table:
        """As the database holds it, even if the model has changed since it was built."""
        name, opened = self.table().name, Tracer(engine, self.project)
        self._warehouse = warehouse = Warehouse(engine, opened.project)
        warehouse.fit(opened.found, {*upstream([name], opened.project)} - opened.ours)
        self._dialect = get_dialect(engine.dialect, warehouse.project, standalone=True)
        table = warehouse.project.tables[name]
        relation = opened.found.get(name) or engine.relations().get(engine.key(name))
        self._is_stored = bool(relation and relation.kind not in ("view", "file"))
        held = {one.lower() for one in (dict(relation.columns) if relation else table.by_name)}
        columns = [column for column in table.columns if column.name.lower() in held]
        columns.sort(key=lambda one: not (table.journal_of and one.name in _FIRST_OF_REJECTS))
        return replace(table, columns=tuple(columns))

    def _read(self, engine: Engine, table: Table, where: exp.Expr) -> dict[str, Any]:
        key, start = identifying(table), max(self.field("page", int, 1) - 1, 0) * PAGE_SIZE
        order = [self._ordered(table, name) for name in key]
        far = self._select(table, {"one": trees.literal(1)}, exp.true()).offset(_MOST_SORTED)
        is_small = self._is_stored and not engine.rows(self._sql(far.limit(1), table))
        if sort := self.field("sort", str, ""):
            order.insert(0, self._ordered(table, sort, self.field("desc", bool, False)))
        elif self._is_stored and not is_small and where == exp.true():
            engine.keep_stored_order()
            order = []
        page = self._select(table, {c.name: _node(c) for c in table.columns}, where)
        page = _sorted(page, order).limit(PAGE_SIZE + 1).offset(start)
        texts = {c.name: printed(self._dialect, _node(c), c.stored_type) for c in table.columns}
        # Only the page's own rows are printed.
        query = _sorted(trees.select(texts, trees.aliased(page, "t")), order)
        found = [dict(zip(texts, row, strict=True)) for row in engine.rows(self._sql(query, table))]
        return {
            "columns": [self._header(table, column) for column in table.columns],
            "rows": [self._row(table, key, values) for values in found[:PAGE_SIZE]],
            "start": start,
            "size": PAGE_SIZE,
            "isSmall": is_small,
            "more": len(found) > PAGE_SIZE,
        }

    def _header(self, table: Table, column: Column) -> dict[str, object]:
        return {
            "name": column.name,
            "type": str(column.type or ""),
            "isNumber": bool(column.type and column.type.is_number),
            "isMasked": self.privacy.is_masked(table.name, column.name),
        }

    def _row(self, table: Table, key: list[str], values: dict[str, Any]) -> dict[str, object]:
        def cell(name: str) -> object:
            shown = self.privacy.shown(table.name, name, values[name])
            is_long = isinstance(shown, str) and len(shown) > _LONGEST_CELL
            return f"{str(shown)[:_LONGEST_CELL]}…" if is_long else shown

        row = self.privacy.row_name(table.name, {name: values[name] for name in key})
        opens = {"table": table.name, "row": row}
        if table.journal_of:  # a reject's story is that of its line, or else leads to it
            checked = self.project.tables[table.journal_of]
            file, line = (
                name in values and cell(name or "") for name in origin_of(checked, self.project)
            )
            opens["why"] = next((name for name in checked.by_name if name in values), key[0])
            if isinstance(file, str) and isinstance(line, str):
                opens = {"file": file, "line": line}
        return {"name": row, "opens": opens, "cells": list(map(cell, values))}

    def _conditions(self, table: Table) -> Iterator[exp.Expr]:
        for name, text in self.field("filters", dict, {}).items():
            if self.privacy.may_hold_redacted(table.name, name):
                message = f"{name} may still hold redacted values, so it cannot be searched"
                raise fault(message, fix="filter another column")
            yield self._filter(self._column(table, name), str(text))
        if only := self.field("only", str, ""):
            for name, text in self.privacy.row_values(only).items():
                yield has_value(self._dialect, name, self._column(table, name).stored_type, text)
        if rule := self.field("rule", str, ""):
            yield self._failing(table, trees.literal(rule))

    def _failing(self, table: Table, rule: exp.Expr) -> exp.Expr:
        def column(name: str) -> exp.Expr:
            return _node(self._column(table, name))

        if table.audits and not table.ruleset:  # a reconciliation, which is one rule
            return exp.Not(this=column("within_tolerance"))
        if table.journal_of and KEY_FAULT[0] in table.by_name:
            return trees.equals(column(KEY_FAULT[0]), rule)
        fired = column(FAILED_RULES if table.journal_of else FLAGS)
        test = trees.is_set(native(trees.call("array_position", fired, rule)))
        return test.and_(trees.is_null(column(RESOLVED_AT))) if table.journal_of else test

    def _filter(self, column: Column, typed: str) -> exp.Expr:
        """`NULL`, a comparison such as `>=5`, or a part of the text; `!` before any is "not"."""
        match, datatype = _FILTER.fullmatch(typed), column.stored_type
        assert match
        negated, sign, text = match.groups()
        value = _node(column) if is_ordered(datatype) else self._text(column)
        test: exp.Expr
        if (sign, text) == ("", "NULL"):
            test = trees.is_null(_node(column))
        elif sign or (datatype and datatype.is_number):
            other = value_from(text, datatype if is_ordered(datatype) else TEXT)
            if datatype and datatype.is_number:
                other = _number(text, column) if not datatype.is_float else other
            test = _COMPARISONS.get(sign, exp.EQ)(this=value, expression=other)
        else:
            lowered = (
                native(exp.Lower(this=one)) for one in (self._text(column), trees.literal(text))
            )
            test = exp.GT(this=native(trees.call("strpos", *lowered)), expression=trees.literal(0))
        is_true = exp.Coalesce(this=test, expressions=[exp.false()])
        return self._dialect.lower(exp.Not(this=is_true)) if negated else test

    def _column(self, table: Table, name: str) -> Column:
        if name not in table.by_name:
            raise fault(f'{table.name} has no column "{name}"', fix="show all its rows again")
        return table.by_name[name]

    def _text(self, column: Column) -> exp.Expr:
        return printed(self._dialect, _node(column), column.stored_type)

    def _ordered(self, table: Table, name: str, is_descending: bool = False) -> exp.Ordered:
        column = self._column(table, name)
        value = _node(column) if is_ordered(column.stored_type) else self._text(column)
        return exp.Ordered(this=value, desc=is_descending, nulls_first=False)

    def _select(self, table: Table, values: trees.Values, where: exp.Expr) -> exp.Select:
        return trees.select(values, trees.aliased(trees.stored(table), "t"), where.copy())

    def _sql(self, query: exp.Expr, table: Table) -> str:
        return self._dialect.sql(self._warehouse.as_held(query), table, is_scratch=True)


class Count(Rows):
    """Asked after the page, which need not wait for it."""

    def _read(self, engine: Engine, table: Table, where: exp.Expr) -> dict[str, Any]:
        query = self._select(table, {"size": trees.count_rows()}, where)
        return {"total": engine.value(self._sql(query, table))}


def _node(column: Column) -> exp.Column:
    return trees.column(column.name, "t", column.stored_type)


def _sorted(query: exp.Select, order: list[exp.Ordered]) -> exp.Select:
    return query.order_by(*order) if order else query


def _number(text: str, column: Column) -> exp.Expr:
    """As text, 1.5 would be rounded to the type of the column."""
    if not re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text.strip()):
        raise fault(f"{column.name} holds numbers", fix="filter it by one, as in 12.5 or >=100")
    return native(exp.Literal.number(text.strip()))
