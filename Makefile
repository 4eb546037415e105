PYTHON ?= python3
BIN := .venv/bin
# Material for MkDocs prints a notice about its successor on every run.
export NO_MKDOCS_2_WARNING := true

.PHONY: browse serve site examples test test-all test-heavy tools lint

browse: examples  ## The examples' rows in a browser: click a value to see where it came from
	$(BIN)/lineage browse

serve: examples  ## The manual and the examples' dictionary, at http://127.0.0.1:8000
	LINEAGE_DB=build/warehouse.duckdb $(BIN)/mkdocs serve

site: examples  ## The same, built into build/site
	LINEAGE_DB=build/warehouse.duckdb $(BIN)/mkdocs build --strict

examples: .venv/ready  ## Run the example models into build/warehouse.duckdb
	$(BIN)/lineage run --reset

test: .venv/ready
	$(BIN)/pytest -n auto -m 'not slow and not heavy and not opt_in'

test-all: test test-heavy

test-heavy: tools
	$(BIN)/pytest -n auto --dist loadfile -m '(slow or heavy) and not opt_in'

tools: .venv/ready-spark .venv-tools/ready .venv-sqlmesh/ready .venv-zensical/ready .venv-duckdb1/ready

lint: .venv/ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q lineage
	touch $@

.venv/ready-spark: .venv/ready
	$(BIN)/python -m pip install --quiet --editable '.[spark]'
	touch $@

# These tools pin versions that conflict with ours and with each other's.
.venv-tools/ready: PACKAGES = dbt-duckdb dbt-postgres 'dbt-core<1.12' cwltool
.venv-sqlmesh/ready: PACKAGES = 'sqlmesh>=0.236' psycopg2-binary
.venv-zensical/ready: PACKAGES = zensical
.venv-duckdb1/ready: PACKAGES = 'duckdb==1.4.*' pytz
.venv-%/ready: Makefile
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet $(PACKAGES)
	touch $@
