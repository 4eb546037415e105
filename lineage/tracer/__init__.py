"""A cell back to its records, and a record forward to its rows."""
