"""Our tables in the schema `lineage`. Start at ledger.py, which reads and writes them."""
