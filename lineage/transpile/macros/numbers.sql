-- Text that PostgreSQL reads as a number. DuckDB also reads 2.5, 1e3, 0x1f and 1_000 as integers.
integer_syntax(value) AS
  CASE WHEN CAST(TRY_CAST(value AS BIGINT) AS VARCHAR) = value THEN value
       WHEN regexp_full_match(value, '\s*[-+]?\d+\s*') THEN value
       ELSE error('invalid input syntax for an integer: "' || value || '"') END;

number_syntax(value) AS
  CASE WHEN regexp_full_match(value, '(?i)\s*[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)\s*')
       THEN value
       ELSE error('invalid input syntax for a number: "' || value || '"') END;

-- DuckDB reads too large a number as infinity, and too small a one as zero.
in_range(number, written) AS
  CASE WHEN (isinf(number) AND lower(written) NOT LIKE '%inf%')
         OR (number = 0 AND regexp_matches(written, '^[^eE]*[1-9]'))
       THEN error('"' || written || '" is out of range') ELSE number END;

parse_double(value) AS
  lineage.in_range(CAST(lineage.number_syntax(value) AS DOUBLE), value);

parse_float(value) AS
  lineage.in_range(CAST(lineage.number_syntax(value) AS FLOAT), value);

trimmed_number(value) AS
  rtrim(rtrim(CAST(CAST(value AS DECIMAL(38, 20)) AS VARCHAR), '0'), '.');

-- From DuckDB's text of a float. PostgreSQL writes an exponent beyond so many whole digits.
float_text(value, digits) AS
  CASE WHEN value LIKE '%nan' THEN 'NaN'
       WHEN value LIKE '%inf' THEN replace(value, 'inf', 'Infinity')
       WHEN value LIKE '%e%' THEN value
       WHEN strpos(ltrim(value, '-'), '.') - 1 <= digits THEN regexp_replace(value, '\.0$', '')
       ELSE rtrim(regexp_replace(rtrim(replace(value, '.', ''), '0'), '\d', '\0.'), '.')
         || printf('e+%02d', strpos(ltrim(value, '-'), '.') - 2) END;

real_text(value) AS
  lineage.float_text(CAST(value AS VARCHAR), 6);

-- A number as a count of its twentieth decimal place.
units(value) AS
  CAST(replace(CAST(CAST(value AS DECIMAL(38, 20)) AS VARCHAR), '.', '') AS HUGEINT);

-- The places of PostgreSQL's quotient, which it estimates from the leading digits in base 10000.
quotient_places(a, b) AS
  invoke(lambda a_weight, b_weight:
    16 - 4 * CAST(a_weight - b_weight AS INTEGER) + CASE
      WHEN floor(a / pow(1e4, a_weight) + 1e-10) <= floor(b / pow(1e4, b_weight) + 1e-10)
      THEN 4 ELSE 0 END,
    floor(log10(greatest(a, 1e-20)) / 4), floor(log10(greatest(b, 1e-20)) / 4));

places(value) AS
  invoke(lambda written: length(rtrim(written, '0')) - strpos(written, '.'),
    CAST(CAST(value AS DECIMAL(38, 20)) AS VARCHAR));

-- DuckDB's round and trunc take only a literal for the places.
round_to(value, places, nearest) AS
  invoke(lambda unit:
    CAST(sign(value) * (
      (lineage.units(abs(value))
        + CASE WHEN nearest THEN unit // 2 ELSE 0 END) // unit * unit
    ) AS DECIMAL(38, 0)) * 0.00000000000000000001,
    CAST('1' || repeat('0', CASE WHEN places < -18 THEN 38 ELSE 20 - places END) AS HUGEINT));

round_half_even(value) AS
  CASE WHEN abs(value - trunc(value)) = 0.5 THEN 2 * round(value / 2) ELSE round(value) END;

float_quotient(dividend, divisor) AS
  CASE WHEN divisor = 0 AND dividend IS NOT NULL THEN error('division by zero')
       ELSE dividend / divisor END;

divided(dividend, divisor) AS
  CASE WHEN divisor = 0 AND dividend IS NOT NULL THEN error('division by zero')
       ELSE dividend // divisor END;

remainder(dividend, divisor) AS
  CASE WHEN divisor = 0 AND dividend IS NOT NULL THEN error('division by zero')
       ELSE dividend % divisor END;

-- The product or the quotient of two floats.
fitting(_result, _one, _other) AS
  CASE WHEN isinf(_result) AND isfinite(_one) AND isfinite(_other) THEN error('value out of range: overflow')
       WHEN _result = 0 AND _one <> 0 AND _other <> 0 AND isfinite(_other) THEN error('value out of range: underflow')
       ELSE _result END;

float_product(one, other) AS
  lineage.fitting(one * other, one, other);

float_ratio(one, other) AS
  CASE WHEN other = 0 AND NOT isnan(one) THEN error('division by zero')
       ELSE lineage.fitting(one / other, one, other) END;

float_sum(one, other) AS
  CASE WHEN isinf(one + other) AND isfinite(one) AND isfinite(other) THEN error('value out of range: overflow')
       ELSE one + other END;

float_difference(one, other) AS
  CASE WHEN isinf(one - other) AND isfinite(one) AND isfinite(other) THEN error('value out of range: overflow')
       ELSE one - other END;

-- An aggregate of floats, of which `largest` is the greatest in size.
float_total(result, largest) AS
  CASE WHEN NOT isfinite(result) AND isfinite(largest) THEN error('value out of range: overflow')
       ELSE result END;

-- For an average too, PostgreSQL adds up the squares of the differences.
float_mean(result, low, high) AS
  CASE WHEN isfinite(low) AND isfinite(high) AND (NOT isfinite(result) OR high - low > 1.3407807929942596e154)
       THEN error('value out of range: overflow') ELSE result END;

narrowed(value) AS
  lineage.fitting(CAST(value AS FLOAT), value, 1e0);

positive(value) AS
  CASE WHEN value <= 0 THEN error('cannot take the logarithm of zero or less') ELSE value END;

unit_range(value) AS
  CASE WHEN abs(value) > 1 AND NOT isnan(value) THEN error('input is out of range') ELSE value END;

square_root(value) AS
  CASE WHEN value < 0 THEN error('cannot take the square root of a negative number')
       ELSE sqrt(value) END;

exponential(value) AS
  CASE WHEN isfinite(value) AND (isinf(exp(value)) OR exp(value) = 0)
       THEN error('value out of range') ELSE exp(value) END;

power(base, exponent) AS
  invoke(lambda result:
    CASE WHEN isfinite(base) AND isfinite(exponent)
           AND (NOT isfinite(result) OR (result = 0 AND base <> 0))
         THEN error('a power is undefined or out of range') ELSE result END,
    pow(base, exponent));

width_bucket(value, low, high, buckets) AS
  CASE WHEN value + low + high + buckets IS NULL THEN NULL
       WHEN buckets <= 0 OR low = high OR isnan(value) THEN error('invalid buckets for width_bucket')
       WHEN (low < high AND value < low) OR (low > high AND value > low) THEN 0
       WHEN (low < high AND value >= high) OR (low > high AND value <= high) THEN buckets + 1
       ELSE CAST(floor(buckets * (value - low) / (high - low)) AS INTEGER) + 1 END;

whole_quotient(a, b) AS
  a // b;

-- Of three counts of units.
exact_bucket(value, low, high, buckets) AS
  CASE WHEN value IS NULL OR low IS NULL OR high IS NULL OR buckets IS NULL THEN NULL
       WHEN buckets <= 0 OR low = high THEN error('invalid buckets for width_bucket')
       WHEN sign(value - low) = -sign(high - low) THEN 0
       ELSE CAST(least(lineage.whole_quotient((value - low) * buckets, high - low), buckets) AS INTEGER) + 1 END;

-- to_char. `value` is the number's text, already rounded; see functions/format_functions.py for the rest.
format_number(value, digits, zeros, grouped, kept, width, overflow) AS
  invoke(lambda minus, whole, fraction:
    CASE WHEN length(whole) > digits
         THEN CASE WHEN minus = '' AND width > 0 THEN ' ' ELSE minus END || overflow
         ELSE invoke(lambda shown:
           repeat(' ', width - length(shown)) || shown,
           minus || invoke(lambda padded:
             CASE WHEN grouped
                  THEN ltrim(reverse(regexp_replace(reverse(padded), '\d{3}', '\0,', 'g')), ',')
                  ELSE padded END,
             lpad(whole, CAST(greatest(length(whole), zeros,
               CAST(length(fraction) <= 1 AS INTEGER)) AS INTEGER), '0'))
           || fraction) END,
    CASE WHEN value LIKE '-%' THEN '-' ELSE '' END,
    ltrim(split_part(value, '.', 1), '-0'),
    invoke(lambda fraction: left(fraction, greatest(kept + 1, length(rtrim(fraction, '0')))),
      regexp_extract(value, '\.\d*')));
