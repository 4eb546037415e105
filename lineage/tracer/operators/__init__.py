"""A table's query as a tree of simple operators. Start at `split_tables`; kinds.py lists them."""
