"""Giving a database that was just built the bookkeeping entries that release 0.1.0 would write."""

from dataclasses import replace

from lineage import load_project
from lineage.db import open_database
from lineage.runtime.bookkeeping import format_1
from lineage.runtime.bookkeeping.freshness import InputStates
from lineage.runtime.bookkeeping.ledger import Ledger


def store_as_format_1(db, model):
    project = load_project(model)
    with open_database(db, write=True) as engine:
        ledger = Ledger(engine)
        state_of = InputStates(project, ledger).of_table
        for entry in list(ledger.tables.values()):
            table = project.tables[entry.name]
            state = format_1.input_state(table, project, ledger, state_of)
            definition = format_1.fingerprint(table, project)
            ledger.put(replace(entry, definition=definition, input_state=state))
        engine.execute("UPDATE lineage.format SET version = 1")
        engine.commit()
