"""Resolving one query by SQL's scoping rules: what each output, and the row set, reads.

Start with `table_columns.resolve_table`, or with `queries.resolve_query`.
"""
