# The site of `lineage build`.
site_name: Data dictionary
use_directory_urls: false
nav:
  - Overview: dictionary/index.md
plugins: [lineage]
theme:
  name: null
  custom_dir: theme
