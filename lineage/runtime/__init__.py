"""Running a model on a database.

The commands are in `running`, `replaying`, `purging` and `metrics`. Start with `running`.
"""
