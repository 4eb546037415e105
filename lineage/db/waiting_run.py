"""How a run asks `lineage browse` to close a DuckDB file: by an empty file beside it."""

import time
from pathlib import Path


def is_reader_leaving(db: Path, seconds: float) -> bool:
    """Wait so long, and say whether a reader has answered, which it does by removing the file."""
    try:
        _request(db).touch()
    except OSError:  # the folder is not ours to write to
        time.sleep(seconds)
        return False
    time.sleep(seconds)
    return not gives_way(db)


def gives_way(db: str | Path) -> bool:
    """Whether a run waits for the database. The caller must then close it."""
    try:
        _request(db).unlink()
    except OSError:
        return False
    return True


def _request(db: str | Path) -> Path:
    path = Path(db).expanduser().resolve()
    return path.with_name(f".{path.name}.lineage-wanted")
