-- Percentiles of a sorted list, by PostgreSQL's arithmetic.
at_fraction(items, fraction) AS
  CASE WHEN fraction NOT BETWEEN 0 AND 1 THEN error('a percentile is not between 0 and 1')
       ELSE items[greatest(CAST(ceil(fraction * len(items)) AS BIGINT), 1)] END;

interpolated(items, fraction) AS
  invoke(lambda place:
    invoke(lambda low, high:
      CASE WHEN fraction NOT BETWEEN 0 AND 1 THEN error('a percentile is not between 0 and 1')
           WHEN place = floor(place) THEN low
           ELSE low + (high - low) * (place - floor(place)) END,
      items[CAST(floor(place) AS BIGINT) + 1], items[CAST(ceil(place) AS BIGINT) + 1]),
    fraction * (len(items) - 1));
