site_name: lineage
site_description: How a value in a warehouse was computed, and from which raw records
docs_dir: site
site_dir: build/site
use_directory_urls: false

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: {icon: material/weather-night, name: Dark}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: {icon: material/weather-sunny, name: Light}

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc: {permalink: true}

plugins:
  - search
  - lineage:
      models: models
      # `make serve` and `make site` run the examples first, and name their database here.
      db: !ENV [LINEAGE_DB, null]

nav:
  - index.md
  - tutorial.md
  - Models:
      - domain-language.md
      - entity-language.md
      - sql.md
      - scripts.md
      - procedures.md
      - dialects.md
      - dbt.md
      - databases.md
      - workflows.md
      - repositories.md
  - Lineage:
      - graph.md
      - edges.md
      - gaps.md
      - dictionary.md
      - exploring.md
      - preview.md
      - select.md
      - browse.md
      - trace.md
      - warehouses.md
      - check.md
      - plan.md
  - Running:
      - run.md
      - files.md
      - quality.md
      - engines.md
      - spark.md
      - compile.md
      - targets.md
  - The project:
      - limits.md
      - figures.md
      - architecture.md
