-- A sketch is a sorted list of 63-bit hashes. Up to 1,024 it holds them all, and counts exactly.
-- Beyond that it is a HyperLogLog of 4,096 registers: it starts with -1, and keeps the least hash
-- under each 12-bit prefix, which is the one with the most leading zeros after the prefix.

-- DuckDB's hash() may change between releases, and sketches are stored.
hll_hash(value) AS
  CAST(md5_number_lower(value) >> 1 AS BIGINT);

-- The sketch of some hashes, or of some sketches laid end to end.
hll_of(hashes) AS
  invoke(lambda sorted:
    CASE WHEN len(sorted) > 1024 OR sorted[1] = -1
         THEN list_transform(
           list_filter(list_zip(list_prepend(-1, sorted), list_concat([NULL, -1], sorted), true),
             lambda pair: pair[1] >> 51 IS DISTINCT FROM pair[2] >> 51),
           lambda pair: pair[1])
         ELSE sorted END,
    list_sort(list_distinct(hashes)));

hll_merged(sketches) AS
  CASE WHEN list_count(sketches) > 0 THEN lineage.hll_of(flatten(sketches)) END;

-- While many registers are empty, their number is the better estimate.
hll_count(sketch) AS
  CASE WHEN sketch[1] IS DISTINCT FROM -1 THEN CAST(len(sketch) AS DOUBLE)
       ELSE invoke(lambda empty, total:
         CASE WHEN empty >= 250 THEN 4096 * ln(4096e0 / empty)
              ELSE 0.7213e0 / (1 + 1.079e0 / 4096) * 4096 * 4096 / (empty + total) END,
         4097 - len(sketch),
         list_sum(list_transform(list_filter(sketch, lambda hash: hash >= 0), lambda hash:
           pow(2, floor(log2(greatest(hash % 2251799813685248, 1))) - 51)))) END;
