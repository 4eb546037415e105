"""Putting rows into one table: from its files, or from its query."""
