"""Which encoding a model or a data file was saved in."""

from charset_normalizer import from_bytes

_USUAL = ["utf_8", "utf_16", "cp1252"]


def encoding_of(sample: bytes) -> str:
    """UTF-8, UTF-16 with a byte-order mark, or Windows-1252. Decoding fails if it is none of them.

    >>> encoding_of("Zoë".encode()), encoding_of("Zoë".encode("windows-1252"))
    ('utf_8', 'cp1252')
    """
    # With no chunks to score, the first that fits wins. Scores mistake short texts.
    matches = from_bytes(
        sample, steps=1, chunk_size=0, cp_isolation=_USUAL, preemptive_behaviour=False
    )
    return next((match.encoding for match in matches), "utf_8")
