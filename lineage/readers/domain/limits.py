"""Bounds on what a few lines of a model can stand for. All are far above real use."""

from lineage.model import Location, fault

MOST_COLUMNS = 10_000
"""Of a table, and of one wildcard or macro candidate."""
MOST_GENERATIONS = 100


def check_columns(count: int, what: str, at: Location) -> None:
    if count > MOST_COLUMNS:
        message = f"{what} more than {MOST_COLUMNS:,} columns"
        raise fault(message, at, "use fewer, or split the table")


class Budget:
    """A limit on the sum over a whole model."""

    def __init__(self, most: int, message: str) -> None:
        self._left, self._message = most, message.format(f"more than {most:,}")

    def spend(self, amount: int, at: Location) -> None:
        """Raises LineageError past the limit. Call it before the work is done."""
        self._left -= amount
        if self._left < 0:
            raise fault(self._message, at, "use fewer, or split the model")


class Repetitions:
    def __init__(self) -> None:
        self.names = Budget(200_000, "this model's wildcards and macros stand for {} columns")
        self.federated = Budget(
            2_000_000, "the branches of this model's federations have {} columns"
        )
        self.text = Budget(
            20_000_000, "this model's wildcards and federations repeat {} characters"
        )
