"""Running a model on a database."""
