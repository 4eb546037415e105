"""What a federation's query says of its equal rows, in the `meta` of its root."""

EQUAL_ROWS = "equal_rows"
MERGED = "merged"
"""The model says `distinct: true`. Also the reason under which an account counts those rows."""
UNDECIDED = "undecided"
"""They are merged because the model does not say."""
