"""Rewriting a typed tree so that another engine gives PostgreSQL's answers.

Templates and macros are written in DuckDB's SQL. A `Writer` spells them for its own engine.
"""
