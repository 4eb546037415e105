# The site of `lineage build` and `lineage serve`, which add the plugin and its options.
site_name: Data dictionary
copyright: Built by lineage, with Material for MkDocs
use_directory_urls: false
nav:
  - Overview: dictionary/index.md
extra:
  homepage: dictionary/index.html
  generator: false
theme:
  name: material
  font: false
  icon:
    logo: material/source-branch
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: black
      toggle: { icon: material/weather-night, name: Switch to dark }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: black
      toggle: { icon: material/weather-sunny, name: Switch to light }
