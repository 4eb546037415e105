name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

env:
  DO_NOT_TRACK: "1"

jobs:
  # Everything, with PostgreSQL 15 and hll, PgBouncer, Chromium, Spark, dbt and SQLMesh.
  # .ci/run installs them, and a test fails if it misses one.
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      image: debian:12
      options: --init --shm-size 1g
    env:
      LANG: C.UTF-8
    steps:
      - name: Install Git, Make and Python
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends ca-certificates git make python3-venv
          git config --system --add safe.directory '*'
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: .ci/run

  # What `pip install` alone gives a user: the readers, the graph, the dictionary, and runs and
  # traces on DuckDB. The servers and the browser do not depend on the client's platform.
  desktop:
    name: ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    defaults:
      run:
        shell: bash
    env:
      NOT_INSTALLED: PostgreSQL,PgBouncer,Chromium,pyspark
      # The tests write and read their own files in Python's default encoding.
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: python -m pip install --quiet --editable '.[dev]'
      - name: Work through the starter project, in the platform's own encoding
        env:
          PYTHONUTF8: "0"
        run: |
          mkdir "$RUNNER_TEMP/starter"
          cd "$RUNNER_TEMP/starter"
          lineage init
          lineage run
          lineage trace customers.total --where "customer = 'ADA'"
          lineage build --out build/dictionary
      - run: python -m pytest -n auto -ra
