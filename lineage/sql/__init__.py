"""Parsing SQL, and resolving one query: its scopes, stars, types and what each column reads.

Start with `parse/parser.py` and `resolve/table_columns.py`. Dialects are in `dialects.py`.
"""
