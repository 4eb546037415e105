"""The data dictionary: its pages, diagrams and search data, and the MkDocs plugin.

Start in pages/, which says what each page holds. write_pages.py writes them as files, for the
plugin and for `lineage build`.
"""
