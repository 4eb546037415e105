"""Rewriting each expression of a typed tree, so that another engine gives PostgreSQL's value.

A rule gives a template: SQL with holes for the operands, which may call the macros in macros/.
Both are written in DuckDB's SQL. A `Writer` fills them: DuckDB's creates the macros in the
database, and that of `inlining` writes them out for Spark and Trino.
"""
