"""A table's query as a chain of simple operators, each of which can be asked in both directions."""
