"""Following scripts from block to block, and then the routines that nothing has called."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace

from sqlglot import exp

from lineage.model import UNKNOWN_COLUMNS, Column, LineageError
from lineage.readers.definitions import SourceFile
from lineage.readers.sql.add_writes import Rows
from lineage.readers.sql.cursor import Cursor
from lineage.readers.sql.procedural import blocks, control_flow
from lineage.readers.sql.procedural.assignments import note_rows
from lineage.readers.sql.procedural.calls_in_queries import settle_calls, with_calls_made
from lineage.readers.sql.procedural.code_state import ROW_COUNT, Frame, Session
from lineage.readers.sql.procedural.declarations import declare_row_count, read_declaration
from lineage.readers.sql.procedural.define_routines import define, note_change, register
from lineage.readers.sql.procedural.plain_statements import follow_plain, rows_from
from lineage.readers.sql.procedural.routine_calls import call, follow_shared
from lineage.readers.sql.procedural.stored_code import StoredCode
from lineage.readers.sql.procedural.triggers import (
    Trigger,
    fire_all,
    fire_from_outside,
    read_trigger,
)
from lineage.readers.sql.psql_commands import INCLUDE
from lineage.readers.sql.script import Script
from lineage.readers.sql.script_table import Reference
from lineage.readers.sql.unfollowed import note_include
from lineage.readers.sql.variables import Scope


class BlockFollower(Session):
    def __init__(
        self, script: Script, parsed: Mapping[SourceFile, list[list[blocks.Block]]]
    ) -> None:
        super().__init__(script)
        self._parsed = parsed
        self._triggers: dict[StoredCode, Trigger] = {}
        self._files: list[SourceFile] = []
        script.after_write.append(self._after_write)

    def follow_scripts(self, files: Iterable[SourceFile]) -> None:
        """Each in a session of its own. Files have no order, so a call may precede its routine."""
        script = self.script
        for block in (
            block for found in self._parsed.values() for batch in found for block in batch
        ):
            if isinstance(block, blocks.Definition) and block.kind in ("FUNCTION", "PROCEDURE"):
                with suppress(LineageError):  # it is reported when the file is read
                    register(block, self, is_early=True)
        for file in files:
            script.start_file(file.name)
            self._start_session()
            self._follow_file(file)
        self._start_session()
        self._follow_uncalled()

    def _start_session(self) -> None:
        self.variables.scopes, self.variables.inlined = [Scope("", {})], {}
        self.frames, self.transaction, self.session_start = [Frame()], None, self.order.now
        self.statement_count = 0

    def _follow_file(self, file: SourceFile) -> None:
        self._files.append(file)
        for batch in self._parsed[file]:
            with self.scope() if self.language.select_assigns else nullcontext():
                self._follow_batch(batch)
        self._files.pop()

    def _follow_batch(self, batch: list[blocks.Block]) -> None:
        if not self.language.blocks_in_scripts:
            self.follow_all(batch)
            return
        for block in batch[:1] if self.language.row_counts else ():
            codes = (one.code for one in batch if not isinstance(one, blocks.Definition))
            texts = {text for code in codes for text in code.all_texts()}
            declare_row_count(texts, block.code, self)
        with self.target("script"):
            self.follow_all(batch)
        self.is_reached = True

    def follow(self, block: blocks.Block) -> None:
        if label := getattr(block, "label", ""):
            control_flow.pass_label(label.lower(), self, is_alone=isinstance(block, blocks.Label))
        if not self.is_reached:
            return
        self.statement_count += 1
        if self.transaction and self.is_script:
            self.transaction.statements.append(block.code)
        match block:
            case blocks.Plain() if block.code.peek() == INCLUDE:
                self._include(block.code)
            case blocks.Plain():
                code, self.statement_start = self.prepared(block.code), self.order.now
                may_be_undone = code.peek() == "DELETE" and any(
                    t.replaces_write for t in self._triggers.values()
                )
                with self.attempt(code), self.order.inside("") if may_be_undone else nullcontext():
                    follow_plain(code, self)
                    note_change(code.restarted(), self)
                self.previous = self.previous if block.code.peek() == "CALL" else block.code
            case blocks.Declaration():
                code = self.prepared(block.code)
                with self.attempt(code):
                    read_declaration(code, self)
            case blocks.Begin():
                is_body = (
                    self.language.declares_before_begin and not self.targets[1:] and self.is_script
                )
                with self.target("routine") if is_body else nullcontext():
                    control_flow.follow_begin(block, self)
            case blocks.Branches():
                control_flow.follow_branches(block, self)
            case blocks.Loop():
                control_flow.follow_loop(block, self)
            case blocks.Handler() if block.continues and block not in self.frames[-1].without_rows:
                with self.maybe():
                    self.follow(block.body)
            case blocks.Definition():
                with self.attempt(block.code):
                    self._define(block)
            case blocks.Faulty():
                with self.attempt(block.code):
                    raise block.error

    def _include(self, code: Cursor) -> None:
        if other := self._files[-1].included.get(code.start.line):
            self._follow_file(other)
        else:
            note_include(code, self.script)

    def _define(self, block: blocks.Definition) -> None:
        routine = define(block, self)
        if routine and routine.kind == "TRIGGER" and (trigger := read_trigger(routine, self)):
            self._triggers[routine], routine.fired_by = trigger, trigger.target

    def _after_write(self, event: str, table: Reference, rows: Rows) -> None:
        if self.variables.get(ROW_COUNT) and not (table.table and table.table.label):
            step = rows("old" if event == "DELETE" else "new")
            place = Cursor([], step.file, self.script.dialect, step.location.line)
            note_rows(step.name.relation, place, self, handlers=False)
        if self._triggers:
            fire_all(list(self._defined_triggers()), event, table, rows, self)

    def _defined_triggers(self) -> Iterator[Trigger]:
        return (t for r, t in self._triggers.items() if r in self.routines[r.name.relation.lower()])

    def with_calls_made(self, query: exp.Query, code: Cursor) -> exp.Query:
        return with_calls_made(query, code, self)

    def rows_from(self, code: Cursor) -> exp.Query:
        return rows_from(code, self)

    def _follow_uncalled(self) -> None:
        """Follow the routines that no script calls, since a scheduler may."""
        done: set[StoredCode] = set()
        while routines := [r for found in self.routines.values() for r in found if r not in done]:
            done.update(routines)  # they may define further ones
            self._follow_each([one for one in routines if one.body and not one.is_query])
        for trigger in list(self._defined_triggers()):
            fire_from_outside(trigger, self)
        follow_shared(self)
        settle_calls(self)
        for step in self.steps.values():
            if not (step.columns or step.definition):  # a record that a gap or a caller fills
                step.columns.append(Column(UNKNOWN_COLUMNS, step.location))

    def _follow_each(self, routines: list[StoredCode]) -> None:
        """Routines that others call come last, and are then mostly done."""
        named = {word for one in routines for word in one.words - {one.name.relation.lower()}}
        routines.sort(key=lambda r: (r.name.relation.lower() in named, "create" not in r.words))
        triggered = {one.function.relation for one in self._triggers.values() if one.function}
        for routine in routines:
            is_function = routine.kind == "FUNCTION" and not routine.is_local
            if routine.name.relation in triggered or (is_function and self.has_written(routine)):
                self._set_followed(routine, ())
            elif is_function:
                self._follow_function(routine)
            elif not (routine.is_called or routine.is_local or routine in self._triggers):
                with self.scheduled(routine), self.attempt(routine.definition.code):
                    call(routine, None, routine.definition.code, self)

    def _follow_function(self, routine: StoredCode) -> None:
        """Once, for all the queries that call it, and for a scheduler if it writes."""
        script, code = self.script, routine.definition.code
        gaps = len(script.unfollowed)
        with self.scheduled(routine), self.attempt(code):
            frame = call(routine, None, code, self)
            if self.has_written(routine):
                self._set_followed(routine, ())
            elif set(script.unfollowed[gaps:]) - {noted for *_, noted in self.calls_in_queries}:
                routine.is_unread = True
                del script.unfollowed[gaps:]
            else:
                inputs = [frame.parameters[routine.parameters.index(one)] for one in routine.inputs]
                steps = tuple(tuple(self.variables.steps(one)) for one in (frame.result, *inputs))
                self._set_followed(routine, steps)

    def _set_followed(self, routine: StoredCode, steps: tuple[tuple[str, ...], ...]) -> None:
        functions = self.script.functions
        for key in routine.function_keys & functions.keys():
            functions[key] = replace(functions[key], steps=steps)
            self.script.definitions.followed_functions.update(
                [functions[key].name] if steps else ()
            )
