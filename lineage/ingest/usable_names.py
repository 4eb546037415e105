"""Names for the tables and columns of files."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from itertools import count

from lineage.ingest.match_columns import fold, loosely
from lineage.sql.trees import RESERVED

_NAME_BYTES = 56
"""PostgreSQL cuts names at 63 bytes, and a number may follow."""
TAKEN = "file record _file _record ctid cmin cmax xmin xmax tableoid rowid".split()
"""FILE, RECORD, and the system columns of the engines."""


def usable_names(texts: Sequence[str], kind: str, taken: Collection[str]) -> list[str]:
    """Distinct names that SQL takes without quotes. A text that is one already keeps it.

    >>> usable_names(["Price (€)", "price", "2020", "", "Order"], "column", ())
    ['price_2', 'price', 'column_2020', 'column_4', 'order_']
    """
    wanted = [_usable(text, kind) or f"{kind}_{place}" for place, text in enumerate(texts, 1)]
    used, names = set(taken), {}
    for at in sorted(range(len(texts)), key=lambda at: wanted[at] != loosely(texts[at])):
        numbered = (f"{wanted[at]}_{n}" if n > 1 else wanted[at] for n in count(1))
        names[at] = next(name for name in numbered if name not in used)
        used.add(names[at])
    return [names[at] for at in range(len(texts))]


def _usable(text: str, kind: str) -> str:
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    name = "_".join(re.findall(r"\w+", fold(bare)))
    name = f"{kind}_{name}" if name[:1].isdigit() else name + "_" * (name in RESERVED)
    return name.encode()[:_NAME_BYTES].decode(errors="ignore")
