#!/usr/bin/env bash
# Made warehouse.duckdb.gz and warehouse.sql, with the `lineage` of commit 697c189, DuckDB 2.0.1
# and PostgreSQL 15. They stand for users' databases: never make them again, nor edit model/.
# The files in archived/ were loaded, and have since left the data folder.
#
# Usage: make.sh OLD_LINEAGE URL_OF_AN_EMPTY_DATABASE
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
export PYTHONPATH=$here/../../..
cd "$(mktemp -d)"
for db in warehouse.duckdb "$2"; do
    rm -rf model && cp -r "$here/model" model && rm -r model/data
    cp -r "$here/archived" model/data && sed -i 's/min: -5/min: 0/' model/entities.yaml
    "$1" run -m model --db "$db"
    cp -r "$here/model" . && rm -r model/data && cp -r "$here/model/data" model
    "$1" replay -m model --db "$db"
    "$1" run -m model --db "$db"
    python -c 'import sys; from tests.runtime.warehouse import ask; ask(*sys.argv[1:])' "$db" \
        "INSERT INTO clinic.visits_b (person, fee, weight) VALUES (5, 0, 0)"
    "$1" run -m model --db "$db"
    "$1" purge -m model --db "$db"
done
gzip -9n <warehouse.duckdb >"$here/warehouse.duckdb.gz"
pg_dump --no-owner --inserts "$2" | grep -Ev '^(--|\\|$)' >"$here/warehouse.sql"
