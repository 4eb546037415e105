"""Running a model on a database.

The commands are in `run`, `replay`, `purge` and `query_metrics`. Start with `run`.
"""
