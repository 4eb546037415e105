# The site of `lineage build` and `lineage serve`, which add the plugin and its options.
site_name: Data dictionary
use_directory_urls: false
nav:
  - Overview: dictionary/index.md
theme:
  name: null
  custom_dir: theme
