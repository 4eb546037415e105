"""Bounds far above real use, which keep a hostile or damaged file from exhausting the machine."""

MEGABYTE = 1 << 20

CHUNK_BYTES = 2 * MEGABYTE
"""How much of a file is read at a time."""
RECORD_BYTES = 32 * MEGABYTE
RECORD_SIZE = f"{RECORD_BYTES // MEGABYTE} MB"
COLUMNS = 10_000
ARCHIVE_MEMBERS = 100_000
EXPANSION_RATIO = 500
FREE_EXPANSION = 128 * MEGABYTE
"""Up to this size, compressed data may expand at any ratio."""
