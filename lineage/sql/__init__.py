"""Parsing SQL, and resolving one query: its scopes, stars, types and what each column reads."""
