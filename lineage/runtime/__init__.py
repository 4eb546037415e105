"""Running a model on a database.

The commands are in `run`, `replay_and_purge` and `query_metrics`. Start with `run`.
"""
