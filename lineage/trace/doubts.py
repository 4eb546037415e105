"""Why a trace may give too many rows, in either direction. Each follows a table's name."""

ALIKE = "has rows that cannot be told apart by any column that comes out the same each time"
TIED = "has rows that tie in an order that decides between them"
VOLATILE = "has a volatile condition, or takes first rows without an order"
