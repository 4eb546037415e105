"""Resolving one query by SQL's scoping rules: what each output, and the row set, reads."""
