"""An entity's queries, each a series of CTEs (map, dedupe, judge, and date the versions)."""

from collections.abc import Iterable

from sqlglot import exp

from lineage.model import array_of
from lineage.model.datatype import TEXT
from lineage.model.loading import FILE, RECORD
from lineage.model.quality import (
    FIRED,
    FLAGS,
    INGESTED_AT,
    OK,
    PLACE,
    REJECTED,
    REPLAYED,
    ROW_ID,
    SOURCE,
    STOPS,
    VALID_FROM,
    VALID_TO,
    WON,
    Disposition,
)
from lineage.readers.entities import field_types
from lineage.readers.entities.field_types import JSON
from lineage.readers.entities.quality_rules import STEP
from lineage.readers.entities.specs import CompiledRule, EntitySpec, Source
from lineage.sql import trees
from lineage.sql.natural_order import REFINES, natural_key
from lineage.sql.parse.parser import sql
from lineage.sql.trees import any_of, column, columns, is_null, is_set, select, union_all, when

_JUDGED, _CHANGED = "_judged", "_changed"
_LONGEST_NAME = 50


class EntityQueries:
    def __init__(self, spec: EntitySpec) -> None:
        self.spec = spec
        self.fields = spec.mapped
        self.stored = [*self.fields, *[SOURCE] * (len(spec.sources) > 1), *spec.ingestion]
        """The table's columns that come before its flags."""
        self._carried = [*self.fields, SOURCE, *spec.ingestion, FILE, RECORD]
        self._casts = [
            name
            for name in self.fields
            if any(name in one.chains and one.chains[name].failure for one in spec.sources)
        ]
        self.firing = [j for j in spec.rules if j.fires or j.rule.columns[0] in self._casts]
        """Those that can fire."""
        self.raw = sorted({name for source in spec.sources for name in source.stored})
        self._numbers = {
            "rule": {one.rule.name: at for at, one in enumerate(self.firing)},
            "cast": {name: at for at, name in enumerate(self._casts)},
            "key": {name: at for at, name in enumerate(spec.key)},
            "raw": {name: at for at, name in enumerate(self.raw)},
        }

    def name(self, kind: str, name: str) -> str:
        """The working column for a rule's verdict, a cast's failure, a key or a raw value."""
        is_short = len(name.encode()) <= _LONGEST_NAME
        return f"_{kind}_{name if is_short else self._numbers[kind][name]}"

    def kept(self, *, reads_back: bool = False) -> exp.Select:
        passes = (exp.Not(this=self._fired(one)) for one in self._firing(Disposition.QUARANTINE))
        where = trees.all_of(passes) if self.spec.rules_with(Disposition.QUARANTINE) else None
        steps, last = self._steps([], reads_back=reads_back), "judged"
        if self.spec.has_history:
            steps |= self._versions(steps[last].named_selects, where)
            last, where = "dated", None
        return trees.with_steps(select(self._table_values(), last, where), steps)

    def rejected(self, values: trees.Values) -> exp.Select:
        """`values` may read the carried columns, the key and raw ones, and FIRED."""
        raw = [self.name("raw", name) for name in self.raw]
        steps = self._steps(raw, reads_back=False)
        listed = columns((*self._carried, *raw)) | {FIRED: self._names_of(self.firing)}
        listed |= {self.name("key", name): column(name) for name in self.spec.key}
        steps["rejected"] = select(listed, "judged", self._any_fired(Disposition.QUARANTINE))
        return trees.with_steps(select(values, "rejected"), steps)

    def verdicts(self) -> exp.Select:
        """Every incoming row, the losers too."""
        spec = self.spec
        extra = [REPLAYED, *(self.name("raw", name) for name in self.raw if spec.journal)]
        steps = {"mapped": self._mapping(extra, reads_back=bool(spec.journal))}
        ranked, won = "mapped", sql("TRUE")
        if spec.ingestion:
            steps[ranked := "ranked"] = self._ranked(extra)
            won = self._wins() if spec.order else sql("_place = 1 OR NOT _replayed")
            if spec.order and spec.has_history:
                steps[ranked := "led"] = self._led(extra)
            extra += [PLACE] if spec.journal else []
        values = columns((*self._mapped_names, *extra)) | {WON: won, _JUDGED: self._is_judged(won)}
        steps[STEP] = select(values, trees.table(ranked, "ranked" if ranked == "led" else None))
        steps["judged"] = self._judged([*extra, WON], guard=column(_JUDGED))
        values, last = self._table_values() | columns((SOURCE, *extra, WON)), "judged"
        if spec.has_history:
            is_kept = sql("_won AND NOT x", x=self._any_fired(Disposition.QUARANTINE))
            steps |= self._versions(steps[last].named_selects, None, is_kept)
            values, last = values | self._in_history(is_kept), "dated"
        values |= {self.name("key", name): column(name) for name in spec.key}
        values[REJECTED] = self._any_fired(Disposition.QUARANTINE)
        values[STOPS] = self._any_fired(Disposition.FAIL)
        values[FIRED] = self._names_of(self.firing)
        return trees.with_steps(select(values, last), steps)

    def _in_time(self, function: exp.Expr, *apart: exp.Expr) -> exp.Expr:
        """Over the deliveries of a key."""
        order = [exp.Ordered(this=column(INGESTED_AT), nulls_first=False)]
        return trees.over(function, [*self._same_key([]), *(one.copy() for one in apart)], order)

    def _versions(
        self, names: list[str], passes: exp.Expr | None, is_kept: exp.Expr | None = None
    ) -> dict[str, exp.Query]:
        """A kept row starts a version if it differs from its key's previous one.

        With `is_kept`, the other rows stay, apart from the kept ones.
        """
        apart = [is_kept] if is_kept else []
        values = (
            field_types.to_text(column(n), JSON) if kind == JSON else column(n)
            for n, kind in self.fields.items()
            if n not in self.spec.key
        )
        is_first = is_null(self._in_time(sql("lag(_ingested_at)"), *apart))
        differs = (
            sql("x IS DISTINCT FROM y", x=x, y=self._in_time(sql("lag(x)", x=x), *apart))
            for x in values
        )
        changed = trees.all_of([*(one.copy() for one in apart), any_of([is_first, *differs])])
        apart = [column(_CHANGED)] if is_kept else []
        start = "CASE WHEN x IS NULL THEN LEAST(_ingested_at, epoch) ELSE _ingested_at END"
        epoch = sql("CAST('1970-01-01' AS timestamp)")
        dates = {
            VALID_FROM: sql(start, epoch=epoch, x=self._in_time(sql("lag(_ingested_at)"), *apart)),
            VALID_TO: self._in_time(sql("lead(_ingested_at)"), *apart),
        }
        carried = columns((*names, _CHANGED))
        return {
            "compared": select(columns(names) | {_CHANGED: changed}, "judged", passes),
            "dated": select(carried | dates, "compared", None if is_kept else column(_CHANGED)),
        }

    def _in_history(self, is_kept: exp.Expr) -> dict[str, exp.Expr]:
        """A row that repeats a version loses to that version."""
        held = self._in_time(sql("max(CASE WHEN _changed THEN valid_from END)"))
        is_rejected = sql("_won AND NOT x", x=is_kept)
        return {
            WON: any_of([column(_CHANGED), is_rejected.copy()]),
            self.name("key", VALID_FROM): when(is_rejected, column(INGESTED_AT), held),
        }

    def _steps(self, extra: list[str], *, reads_back: bool) -> dict[str, exp.Query]:
        steps = {"mapped": self._mapping(extra, reads_back=reads_back)}
        values = columns((*self._mapped_names, *extra))
        if any(one.rule.kind == "unique" for one in self.firing):
            values[WON] = exp.true()
        if self.spec.order:
            steps["ranked"] = self._ranked(extra)
            if self.spec.has_history:
                steps["led"] = self._led(extra)
            steps[STEP] = select(values, list(steps)[-1], self._wins())
        else:
            steps[STEP] = select(values, "mapped")
        steps["judged"] = self._judged(extra)
        return steps

    @property
    def _mapped_names(self) -> list[str]:
        return [*self._carried, *(self.name("cast", name) for name in self._casts)]

    def _mapping(self, extra: list[str], *, reads_back: bool) -> exp.Query:
        return union_all([self._mapped(s, extra, reads_back) for s in self.spec.sources])

    def _mapped(self, source: Source, extra: list[str], reads_back: bool) -> exp.Select:
        chains = source.chains
        values = {
            name: chains[name].value.copy() if name in chains else trees.cast(exp.null(), datatype)
            for name, datatype in self.fields.items()
        }
        values[SOURCE] = trees.cast(trees.literal(source.name), TEXT)
        values |= columns((*self.spec.ingestion, FILE, RECORD))
        if self.spec.ingestion:
            values[INGESTED_AT] = field_types.iso_timestamp(column(INGESTED_AT))
        for name in self._casts:
            chain = chains.get(name)
            failure = chain.failure.copy() if chain and chain.failure else exp.false()
            if chain and self._is_regular(name):  # which saves converting twice
                failure = is_set(column(chain.column))
            values[self.name("cast", name)] = failure
        available = {
            self.name("raw", name): column(name) if name in source.stored else sql("NULL::text")
            for name in self.raw
        }
        available[REPLAYED] = column(REPLAYED) if reads_back else exp.false()
        values |= {name: available[name] for name in extra}
        return select(values, self._with_replayed(source) if reads_back else source.table)

    def _is_regular(self, name: str) -> bool:
        return all(s.chains[name].is_regular for s in self.spec.sources if name in s.chains)

    def _uncast(self, name: str) -> exp.Expr:
        flag = column(self.name("cast", name))
        return (
            sql("given AND x IS NULL", given=flag, x=column(name))
            if self._is_regular(name)
            else flag
        )

    def _with_replayed(self, source: Source) -> exp.Expr:
        """Bronze, and the replayed rejects that it no longer has."""
        assert self.spec.journal
        loaded = columns((*source.stored, FILE, RECORD)) | {REPLAYED: exp.false()}
        saved = {
            name: sql("json_extract_path_text(raw, name)", name=written)
            for name, written in source.stored.items()
        }
        saved |= columns((ROW_ID, FILE, RECORD)) | {REPLAYED: exp.true()}
        same = sql("loaded._source_row_id = reject._source_row_id")
        is_replayed = sql(
            "source_relation = name AND resolved_at = last_evaluated_at AND NOT present",
            name=source.name,
            present=trees.exists(trees.table(source.table, "loaded"), same),
        )
        journal = select(saved, trees.table(self.spec.journal, "reject"), is_replayed)
        return trees.aliased(union_all([select(loaded, source.table), journal]), "delivered")

    def _same_key(self, casts: list[str]) -> list[exp.Expr]:
        """A row without a whole key is alone in its partition, so nothing can beat it."""
        spec = self.spec
        lacks = [is_null(column(name)) for name in spec.key]
        lacks += [self._uncast(n) for n in spec.key if n in casts and not self._is_regular(n)]
        identity = sql("_source || ':' || _source_row_id" if spec.sources[1:] else ROW_ID)
        return [*map(column, spec.key), when(any_of(lacks), identity)]

    def _wins(self) -> exp.Expr:
        return sql("_place = _best" if self.spec.has_history else "_place = 1")

    def _led(self, extra: list[str]) -> exp.Select:
        """With history, a row wins if nothing that was delivered by its time beats it."""
        order = [exp.Ordered(this=column(INGESTED_AT), nulls_first=False)]
        best = trees.over(sql("min(_place)"), self._same_key(self._casts), order)
        return select(columns((*self._mapped_names, *extra, PLACE)) | {"_best": best}, "ranked")

    def _ranked(self, extra: list[str]) -> exp.Select:
        spec, partition = self.spec, self._same_key(self._casts)
        partition += [column(INGESTED_AT)] * (spec.has_history and not spec.order)
        types = {**self.fields, **spec.ingestion}
        order = [] if spec.order else [exp.Ordered(this=column(REPLAYED), nulls_first=False)]
        for name in dict.fromkeys((*map(str.lower, spec.order), ROW_ID)):
            if types[name] == TEXT:
                order.append(
                    exp.Ordered(this=natural_key(column(name)), desc=True, nulls_first=False)
                )
                order[-1].meta[REFINES] = True
            value = sql('x COLLATE "C"' if types[name] == TEXT else "x", x=column(name))
            order.append(exp.Ordered(this=value, desc=True, nulls_first=False))
        place = trees.over(exp.RowNumber(), partition, order)
        return select(columns((*self._mapped_names, *extra)) | {PLACE: place}, "mapped")

    def _is_judged(self, won: exp.Expr) -> exp.Expr:
        """A loser meets no rule, unless it is a reject, whose verdict a replay needs."""
        has_expressions = any(one.rule.kind == "expression" for one in self.firing)
        if not (has_expressions and self.spec.order and self.spec.journal):
            return won.copy()
        same = sql(
            "reject.source_relation = ranked._source "
            "AND reject._source_row_id = ranked._source_row_id"
        )
        return any_of([won.copy(), trees.exists(trees.table(self.spec.journal, "reject"), same)])

    def _judged(self, extra: list[str], guard: exp.Expr | None = None) -> exp.Select:
        values = columns((*self._carried, *extra))
        for one in self.firing:
            fires = one.scoped(one.fires or self._uncast(one.rule.columns[0]))
            if guard and one.rule.kind == "expression":  # users' SQL may raise an error
                fires = when(guard.copy(), fires)
            values[self.name("rule", one.rule.name)] = sql("COALESCE(x, FALSE)", x=fires)
        return select(values, STEP)

    def _table_values(self) -> dict[str, exp.Expr]:
        values = columns((*self.stored, *(VALID_FROM, VALID_TO) * self.spec.has_history))
        for one in self.firing:
            if one.replacement:
                name = one.rule.columns[0]
                values[name] = when(self._fired(one), one.replacement.copy(), values[name])
        flagging = self._firing(Disposition.FLAG)
        is_ok = sql("NOT x", x=self._any_fired(Disposition.FLAG)) if flagging else exp.true()
        return values | {FLAGS: self._names_of(flagging), OK: is_ok} | columns((FILE, RECORD))

    def _firing(self, disposition: Disposition) -> list[CompiledRule]:
        return [one for one in self.firing if one.rule.disposition is disposition]

    def _fired(self, compiled: CompiledRule) -> exp.Expr:
        return column(self.name("rule", compiled.rule.name))

    def _any_fired(self, disposition: Disposition) -> exp.Expr:
        return any_of(map(self._fired, self._firing(disposition)))

    def _names_of(self, rules: Iterable[CompiledRule]) -> exp.Expr:
        names = [when(self._fired(one), trees.literal(one.rule.name)) for one in rules]
        if not names:
            return trees.cast(exp.Array(expressions=[]), array_of(TEXT))
        return trees.call("array_remove", exp.Array(expressions=names), exp.null())
