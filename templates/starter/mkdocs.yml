site_name: Our warehouse
site_dir: build/site
use_directory_urls: false

theme:
  name: material
  font: false

plugins:
  - search
  - lineage:
      models: models
