"""PostgreSQL, through psycopg.

A pooler may give each transaction another session, and pass ours on to other clients. So every
setting and lock ends with the transaction.
"""

import re
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import psycopg
from sqlglot import exp

from lineage.db.change_statements import JUDGED_SETTING, Analyze, Change, Drop, Insert
from lineage.db.engine import EMPTY_MARK, DatabaseBusy, Engine, EngineError, Row
from lineage.db.postgres_reader import (
    MOST_SENT,
    RememberedRows,
    elements,
    fetch_rows,
    missing_right,
    sending,
)
from lineage.model import DataType, fault

if TYPE_CHECKING:
    import pyarrow as pa

PATIENCE = 5.0
"""The seconds for which another run is waited for, or whatever holds up an erasure."""
_LOCK = int.from_bytes(b"lineage")
_USUAL_PATH = "nullif(current_setting('search_path'), '')"
_SETTINGS = f"""
    SELECT set_config('search_path', concat_ws(', ', 'public', {_USUAL_PATH}), true);
    SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO, MDY';
    SET LOCAL standard_conforming_strings = on; SET LOCAL extra_float_digits = 1;
    SET LOCAL tcp_keepalives_idle = 60; SET LOCAL tcp_keepalives_interval = 10;
    SET LOCAL jit = off;
    SET LOCAL client_min_messages = warning; SET LOCAL {JUDGED_SETTING} = 'on';
    SELECT set_config(name, 'off', true) FROM pg_settings
    WHERE name = 'row_security' AND source = 'default';
    SELECT set_config(name, '500ms', true) FROM pg_settings
    WHERE name = 'client_connection_check_interval' AND version() ~ 'linux'"""
"""With row_security off, a query fails where a policy would hide rows from it.

Our queries are wide, so JIT takes longer to compile one than it saves.
"""
_FORCED = """
    SELECT oid::regclass::text, oid FROM pg_class, unnest($1::text[]) AS name
    WHERE oid = to_regclass(name) AND relforcerowsecurity AND row_security_active(oid)
    AND pg_has_role(relowner, 'USAGE')"""
_HIDING = """
    SELECT nspname, relname FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace
    WHERE relrowsecurity AND row_security_active(c.oid) AND current_setting('row_security')::bool"""
_TAKES_COPY = """
    SELECT NOT (relrowsecurity OR relhasrules) FROM pg_class WHERE oid = $1::text::regclass"""
_WATCHES_DELETES = """
    SELECT relhasrules OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgtype & 8 > 0)
    OR EXISTS (SELECT FROM pg_publication_rel WHERE prrelid = c.oid)
    FROM pg_class AS c WHERE oid = $1::text::regclass"""
"""A foreign key to the table is such a trigger too. 8 stands for ON DELETE."""
_READING = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;"
_KEEPALIVE: dict[str, Any] = {"keepalives_idle": 60, "keepalives_interval": 10}
"""In seconds. By the system's default, a connection that falls silent is waited on for hours."""
_USER_SCHEMA = "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'"
_FIXES: dict[type[psycopg.Error], str] = {
    psycopg.errors.DependentObjectsStillExist: (
        "lineage drops nothing that it did not create: drop that yourself, run again, "
        "and then restore it"
    ),
    psycopg.errors.InsufficientPrivilege: "connect as a role that has this right",
    psycopg.errors.LockNotAvailable: "run again when other clients have ended their transactions",
    psycopg.errors.SerializationFailure: "try again; on a standby, set hot_standby_feedback = on",
    psycopg.errors.QueryCanceled: "try again; if it ran out of time, raise statement_timeout",
    psycopg.errors.UndefinedObject: "create that in the database, or correct its name in the model",
    psycopg.errors.DiskFull: "free some space on the server, and run again",
}
_ROW_SECURITY_FIX = (
    "let this role see all rows, with ALTER ROLE {0} BYPASSRLS; or, if those that it sees are all "
    "that the model should read, say so with ALTER ROLE {0} SET row_security = on"
)


class PostgreSQL(Engine):
    dialect = "postgres"
    is_shared = True
    keeps_old_bytes = True
    has_roles = True
    can_undo = True
    hashes_nulls = False

    _RELATIONS = f"""
        SELECT n.nspname, c.relname,
            CASE c.relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view' ELSE 'table' END,
            array_agg(a.attname::text ORDER BY a.attnum),
            array_agg(format_type(a.atttypid, a.atttypmod) ORDER BY a.attnum),
            CASE WHEN c.relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid) ELSE '' END,
            obj_description(c.oid, 'pg_class') IS NOT NULL
        FROM pg_class AS c
        JOIN pg_namespace AS n ON n.oid = c.relnamespace
        JOIN pg_attribute AS a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
        WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND {_USER_SCHEMA}
        GROUP BY n.nspname, c.relname, c.relkind, c.oid"""
    _NAMES = f"""
        SELECT n.nspname, c.relname
        FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
        WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND {_USER_SCHEMA}"""
    _FUNCTIONS = f"""
        SELECT n.nspname, p.proname
        FROM pg_proc AS p JOIN pg_namespace AS n ON n.oid = p.pronamespace WHERE {_USER_SCHEMA}"""
    _ATTACHED = f"""
        SELECT n.nspname, c.relname, kind, name FROM (
            SELECT indrelid, 'index', relname FROM pg_index JOIN pg_class ON oid = indexrelid
            WHERE NOT indisprimary
            UNION ALL SELECT tgrelid, 'trigger', tgname FROM pg_trigger WHERE NOT tgisinternal
            UNION ALL SELECT polrelid, 'policy', polname FROM pg_policy
            UNION ALL SELECT conrelid, 'constraint', conname FROM pg_constraint
            WHERE contype IN ('c', 'f')
            UNION ALL SELECT ev_class, 'rule', rulename FROM pg_rewrite WHERE rulename <> '_RETURN'
            UNION ALL SELECT objoid, 'security label of', provider FROM pg_seclabel
            WHERE classoid = 'pg_class'::regclass
            UNION ALL SELECT prrelid, 'place in the publication', pubname
            FROM pg_publication_rel JOIN pg_publication AS p ON p.oid = prpubid
        ) AS attached (owner, kind, name)
        JOIN pg_class AS c ON c.oid = owner
        JOIN pg_namespace AS n ON n.oid = c.relnamespace WHERE {_USER_SCHEMA}"""
    _KEYS = """
        SELECT nspname, relname, array_agg(attname::text ORDER BY array_position(conkey, attnum))
        FROM pg_constraint JOIN pg_class AS c ON c.oid = conrelid
        JOIN pg_namespace AS n ON n.oid = relnamespace
        JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
        WHERE contype = 'p' GROUP BY 1, 2"""
    _ALL_COLUMNS = "t.*"
    _LOOSE = "SELECT quote_ident(collname) FROM pg_collation WHERE NOT collisdeterministic"

    def __init__(self, connection: psycopg.Connection[Row], write: bool) -> None:
        self._connection, self._writes = connection, write
        self._mode = "" if write else "_shared"
        self.unforced: dict[str, int] = {}
        self._remembered: dict[str, RememberedRows] = {}
        info = connection.info
        self.version = str(info.server_version)
        self.label = f"postgresql://{info.user}@{info.host}:{info.port}/{info.dbname}"

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> None:
        with self._translated():
            self._connection.execute(sql.encode(), parameters or None)

    def rows(self, sql: str, parameters: Sequence[object] = ()) -> list[Row]:
        if not parameters:
            sql, parameters = sending(sql, self._remembered)
        with self._translated(sql):
            return self._connection.execute(sql.encode(), parameters or None).fetchall()

    def cancel(self) -> None:
        super().cancel()
        with suppress(psycopg.Error):  # it has just been closed
            self._connection.cancel_safe(timeout=PATIENCE)

    def keep_stored_order(self) -> None:
        self.execute("""
            SET LOCAL synchronize_seqscans = off; SET LOCAL enable_indexonlyscan = off;
            SET LOCAL max_parallel_workers_per_gather = 0""")

    def remember(
        self, name: str, query: str, columns: Sequence[str], is_repeatable: bool = False
    ) -> Row:
        """A standby has no temporary tables, so the rows go with each query that reads them."""
        ((size, *found),) = self.rows(fetch_rows(name, query, columns, is_repeatable))
        values, outputs = found[: -len(columns)], found[-len(columns) :]
        if any(" AS record)" in one or " AS record[])" in one for one in outputs):
            raise EngineError("rows cannot be traced through a column of anonymous records")
        casts, texts = (dict(zip(columns, p, strict=True)) for p in (outputs, values[::2]))
        self._remembered[name] = RememberedRows(name, casts, texts)
        if is_repeatable and size > MOST_SENT:
            self._remembered[name] = RememberedRows(name, {}, {}, query)
        return size, *values[1::2]

    def remembered_texts(self, name: str, columns: Mapping[str, DataType]) -> dict[str, set[str]]:
        rows, loose = self._remembered[name], self.loose_collations
        exact = (c for c in columns if not any(f"{one} AS " in rows.outputs[c] for one in loose))
        return {column: set(elements(rows.columns[column])) for column in exact}

    def hiding_rows(self) -> set[str]:
        return {self._key(schema, name) for schema, name in self.rows(_HIDING)}

    def receive(self, name: str, batches: Iterable["pa.RecordBatch"], change: Change) -> None:
        from lineage.db.postgres_copy import as_csv, only_copies, staging

        remaining = iter(batches)
        first = next(remaining, None)
        if first is None:
            return
        direct = None
        if isinstance(change, Insert) and only_copies(change.query, first.schema):
            columns = f"({', '.join(change.columns)})" if change.columns else ""
            direct = self.value(_TAKES_COPY, [change.table]) and f"{change.table} {columns}"
        if not direct:
            self.execute(staging(name, first.schema))
        command = f"COPY {direct or name} FROM STDIN (FORMAT csv)".encode()
        with self._translated(), self._connection.cursor().copy(command) as copy:
            for batch in chain([first], remaining):
                copy.write(as_csv(batch))
        if not direct:
            self.apply(change, Drop(name))

    @contextmanager
    def erasing(self, tables: Collection[str]) -> Iterator[None]:
        """VACUUM refuses a transaction, so another run may come between."""
        self.execute(f"SET LOCAL lock_timeout = '{PATIENCE}s'")
        self.see_all_rows(tables)
        for table in tables:
            renew_statistics(self, table)
        self._force_again()
        vacuum(self, tables, PATIENCE)
        self.begin()
        yield
        self.commit()

    def begin(self) -> None:
        """Wait a little, since the server needs a moment to notice that a client was killed."""
        with self._translated():
            try:
                self._connection.execute(
                    f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '{PATIENCE}s';"
                    f"SELECT pg_advisory_xact_lock{self._mode}({_LOCK})"
                )
            except psycopg.errors.LockNotAvailable:
                message = f"another run or trace is using {self.label}"
                raise DatabaseBusy(message, fix="wait for it to end, and try again") from None
        self._go_on()  # a reader's snapshot must be younger than the lock

    def commit(self) -> None:
        self._force_again()
        self._go_on()

    @contextmanager
    def attempt(self) -> Iterator[None]:
        self.execute("SAVEPOINT attempt")
        try:
            yield
        except BaseException:
            # Ctrl-C may have come between a statement and its answer.
            while (answer := self._connection.pgconn.get_result()) is not None:
                if answer.status == psycopg.pq.ExecStatus.COPY_IN:
                    self._connection.pgconn.put_copy_end(b"interrupted")
            self.execute("ROLLBACK TO SAVEPOINT attempt")
            raise

    def _go_on(self) -> None:
        """The session holds the lock from one transaction to the next, within one message.

        After an error in it a transaction is still open, so a pooler ends the session.
        """
        isolation, savepoint = ("", "") if self._writes else (_READING, "SAVEPOINT reading")
        self.execute(f"""
            SET CONSTRAINTS ALL IMMEDIATE; SELECT pg_advisory_lock{self._mode}({_LOCK});
            COMMIT AND CHAIN; {isolation} SELECT pg_advisory_xact_lock{self._mode}({_LOCK});
            SELECT pg_advisory_unlock{self._mode}({_LOCK}); {_SETTINGS}; {savepoint}""")

    def watches_deletes(self, table_sql: str) -> bool:
        return bool(self.rows(_WATCHES_DELETES, [table_sql])[0][0])

    def see_all_rows(self, tables: Collection[str]) -> None:
        for name, oid in self.rows(_FORCED, [list(tables)]) if tables else ():
            self.execute(f"ALTER TABLE {name} NO FORCE ROW LEVEL SECURITY")
            self.unforced[name] = oid

    def _force_again(self) -> None:
        """Undo `see_all_rows`, before any other client can notice."""
        while self.unforced:
            name, oid = self.unforced.popitem()
            if self.rows("SELECT 1 FROM pg_class WHERE oid = $1", [oid]):
                self.execute(f"ALTER TABLE {name} FORCE ROW LEVEL SECURITY")

    def types_of(self, query: str) -> list[object]:
        with self._translated(query):
            columns = self._connection.execute(query.encode()).description or ()
        return [(column.type_code, column.type_display) for column in columns]

    def change_mark(self, table: str) -> str:
        """Each version of a row has the number of the transaction that wrote it."""
        ((count, total),) = self.rows(f"SELECT COUNT(*), SUM(hashtext(xmin::text)) FROM {table}")
        return f"{count}:{total}" if count else EMPTY_MARK

    def hash_sql(self, values: str) -> str:
        return f"hashtextextended(ROW({values})::text, 0)"

    def hold(self, table: str) -> None:
        self.execute(f"LOCK TABLE {table} IN SHARE ROW EXCLUSIVE MODE")

    @contextmanager
    def _translated(self, query: str = "") -> Iterator[None]:
        self._require_wanted()
        try:
            yield
        except psycopg.Error as error:
            if self._connection.broken:
                raise EngineError(
                    f"the connection to {self.label} was lost",
                    "try again; what was not committed has been undone",
                ) from None
            said = filter(None, (error.diag.message_primary, error.diag.message_detail))
            fix = _FIXES.get(type(error), "")
            if is_read := query and not self._writes:
                self.execute("ROLLBACK TO SAVEPOINT reading")
            if error.diag.source_function == "check_enable_rls":
                role = exp.to_identifier(self._connection.info.user).sql(self.dialect)
                fix = _ROW_SECURITY_FIX.format(role)
            elif error.diag.source_function == "aclcheck_error" and is_read:
                fix = missing_right(self, error.diag.message_primary or "", query)
            raise EngineError(": ".join(said) or str(error), fix) from None


@contextmanager
def connect(url: str, write: bool, memory_limit: str | None, overloads: bool) -> Iterator[Engine]:
    """The server has its own limits on memory, so `memory_limit` does not apply."""
    with closing(_connection(url)) as connection:
        engine = PostgreSQL(connection, write)
        engine.begin()
        yield engine
        with suppress(psycopg.Error):  # or a pooler would have to end the session
            connection.rollback()


def _connection(url: str) -> psycopg.Connection[Row]:
    # With these in a password, libpq would take part of it for the host, and quote that.
    authority, at, _ = url.partition("://")[2].rpartition("@")
    is_in_query = re.fullmatch(
        r"([^@/?]*@)?[^@/?:]*(:\d*)?/[^@?]*\?.*(user|password)=.*", authority
    )
    # Without a host, it would quote the password as a port.
    has_odd_port = re.match(r"[^@\[/?]*:(?!\d*(?:[,/?]|$))", url.partition("://")[2]) and not at
    if has_odd_port or (at and re.search("[@/]", authority) and not is_in_query):
        raise fault("the database URL cannot be read", fix=_URL_FIX)
    try:
        return psycopg.connect(
            url,
            autocommit=True,
            cursor_factory=psycopg.RawCursor,
            prepare_threshold=None,
            client_encoding="UTF8",
            fallback_application_name="lineage",
            **({} if "keepalives" in url else _KEEPALIVE),
        )
    except (psycopg.ProgrammingError, UnicodeError):
        raise fault("the database URL cannot be read", fix=_URL_FIX) from None
    except psycopg.Error as error:
        reason = " ".join(str(error).split("\n")[0].removeprefix("connection failed:").split())
        for secret in (
            re.findall(r"(?i)(?:password|pwd)=([^&]+)", url) + authority.split(":", 1)[1:]
        ):
            for spelling in filter(None, (secret, unquote(secret))):
                reason = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", "***", reason)
        raise fault(
            f"cannot connect to PostgreSQL: {reason}",
            fix="check the URL, and that the server is running",
        ) from None


_URL_FIX = (
    "write postgresql://user:password@host:port/database; "
    "in a password, write @ as %40, / as %2F and % as %25"
)


_NEXT_TRANSACTION = "SELECT (txid_snapshot_xmax(txid_current_snapshot()) % 4294967296)::text"
_OLDER_TRANSACTION = """
    SELECT pid FROM pg_stat_activity
    WHERE pid <> pg_backend_pid() AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
    AND age($1::text::xid) < greatest(age(backend_xid),
        CASE WHEN coalesce(datname = current_database(), true) THEN age(backend_xmin) END)"""
_KEPT_NOTHING_OLDER = """
    SELECT age(relfrozenxid) <= age($1::text::xid) FROM pg_class WHERE oid = $2::text::regclass"""
_HAS_STATISTICS = """
    SELECT 1 FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
    JOIN pg_stats AS s ON (s.schemaname, s.tablename) = (n.nspname, c.relname)
    WHERE c.oid = $1::text::regclass LIMIT 1"""
_FILE = "SELECT pg_relation_filenode($1::text::regclass)"
_FULL_NAME = """
    SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_class
    WHERE oid = $1::text::regclass"""
_OWNS_DATABASE = """
    SELECT pg_has_role(datdba, 'USAGE') FROM pg_database WHERE datname = current_database()"""


def vacuum(engine: Engine, tables: Collection[str], patience: float) -> None:
    """Ends the transaction. Waits `patience` seconds for others. Raises EngineError."""
    tables = [engine.value(_FULL_NAME, [table]) for table in tables]
    engine.execute("COMMIT")
    now = engine.value(_NEXT_TRANSACTION)
    for table in (*tables, *["pg_statistic"] * engine.value(_OWNS_DATABASE)):
        deadline = time.monotonic() + patience
        while obstacle := _try_vacuum(engine, table, now):
            if time.monotonic() > deadline:
                raise EngineError(obstacle, "run again when that has ended")
            time.sleep(0.1)


def renew_statistics(engine: Engine, table: str) -> None:
    """They hold values too. ANALYZE leaves those of an empty table, so it is shown a blank row."""
    engine.hold(table)
    if engine.rows(_HAS_STATISTICS, [table]) and not engine.count(table):
        engine.apply(f"INSERT INTO {table} DEFAULT VALUES", Analyze(table), f"DELETE FROM {table}")
    else:
        engine.apply(Analyze(table))


def _try_vacuum(engine: Engine, table: str, now: str) -> str:
    """What stood in the way, if anything: VACUUM silently keeps a row that someone might see."""
    if older := engine.rows(_OLDER_TRANSACTION, [now]):
        return f"the server's process {older[0][0]} is in an older transaction"
    file = engine.value(_FILE, [table])
    engine.execute(f"VACUUM (FULL, SKIP_LOCKED) {table}")  # no lock_timeout without a transaction
    if file == engine.value(_FILE, [table]):
        return f"another client has a lock on {table}"
    if not engine.value(_KEPT_NOTHING_OLDER, [now, table]):
        return f"a prepared transaction or a replication slot needs the old rows of {table}"
    return ""
