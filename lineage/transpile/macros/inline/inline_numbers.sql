trunc(value) AS
  CASE WHEN value < 0 THEN ceil(value) ELSE floor(value) END;

round(value, places) AS
  own.round(value, places);

isinf(value) AS
  abs(value) = CAST('Infinity' AS DOUBLE);

isfinite(value) AS
  NOT (isinf(value) OR isnan(value));

lineage.modulo(value, unit) AS
  (value % unit + unit) % unit;

lineage.number_syntax(value) AS
  CASE WHEN regexp_full_match(value, '\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*') THEN lineage.bare(value)
       WHEN regexp_full_match(value, '(?i)\s*nan\s*') THEN 'NaN'
       WHEN regexp_full_match(value, '(?i)\s*[-+]?inf(inity)?\s*')
       THEN regexp_extract(value, '-') || 'Infinity'
       ELSE error('invalid input syntax for a number: "' || value || '"') END;

-- Java does not always write the fewest digits that read back as the same float.
lineage.shortest(value, digits) AS
  invoke(lambda number, narrow:
    CASE WHEN digits = 6
         THEN list_filter(
           [printf('%.5e', narrow), printf('%.6e', narrow), printf('%.7e', narrow), printf('%.8e', narrow)],
           lambda written: CAST(written AS FLOAT) = CAST(value AS FLOAT))[1]
         ELSE list_filter([printf('%.14e', number), printf('%.15e', number), printf('%.16e', number)],
           lambda written: CAST(written AS DOUBLE) = number)[1] END,
    CAST(value AS DOUBLE), CAST(CAST(value AS FLOAT) AS DOUBLE));

-- PostgreSQL writes an exponent beyond so many whole digits.
lineage.float_text(value, digits) AS
  CASE WHEN value IS NULL OR value IN ('NaN', 'Infinity', '-Infinity') THEN value
       ELSE invoke(lambda written:
         CASE WHEN CAST(regexp_extract(written, 'e\+?(.*)', 1) AS INTEGER) BETWEEN -4 AND digits - 1
              THEN regexp_extract(written, '^-') || lineage.trimmed_number(ltrim(written, '-'))
              ELSE regexp_replace(written, '\.?0*e', 'e') END,
         lineage.shortest(value, digits)) END;

-- Trino's text of a real has too few digits.
lineage.real_text(value) AS
  lineage.float_text(CAST(CAST(value AS DOUBLE) AS VARCHAR), 6);

lineage.too_long(what) AS
  error(what || ' may have more than 20 places; round it where it is computed, to at most 12, or use floats');

lineage.below(estimate, bound) AS
  CASE WHEN abs(estimate) >= bound
       THEN error('only 14 digits of a root, a logarithm, a power or a spread are known; keep fewer places')
       ELSE estimate END;

lineage.within_places(written) AS
  CASE WHEN length(regexp_extract(written, '\.(\d*[1-9])', 1))
         - CAST(coalesce(nullif(regexp_extract(written, '[eE]\+?(.+)', 1), ''), '0') AS INTEGER) > 20
       THEN lineage.too_long(written) ELSE written END;

-- The first `size` digits of a float. Java rounds up whenever its shortest text then ends in a 5.
lineage.float_digits(value, size) AS
  invoke(lambda figures, exponent:
    CASE WHEN figures = '' THEN CAST(value AS VARCHAR)
         ELSE invoke(lambda kept, rest:
           CASE WHEN value < 0 THEN '-' ELSE '' END || lineage.with_point(CAST(kept + CASE
             WHEN rest <> '5' THEN CAST(rest > '5' AS INTEGER)
             ELSE CASE sign(lineage.beyond_half(abs(value), kept, size - 1 - exponent))
               WHEN 0 THEN kept % 2 WHEN 1 THEN 1 ELSE 0 END END AS VARCHAR), exponent - size + 1),
           CAST(left(figures, size) AS BIGINT), rtrim(substring(figures, size + 1), '0')) END,
    replace(regexp_extract(printf('%.16e', value), '[.\d]+'), '.', ''),
    CAST(nullif(regexp_extract(printf('%.16e', value), 'e\+?(.+)', 1), '') AS INTEGER));

lineage.with_point(figures, exponent) AS
  '0.' || figures || 'e' || CAST(exponent + length(figures) AS VARCHAR);

-- It has the sign of value * 10^places - (kept + 1/2). Floats in halves multiply without rounding.
lineage.beyond_half(value, kept, places) AS
  CASE WHEN places < 0
       THEN CAST(CAST(value AS BIGINT) - (kept * 10 + 5) * CAST(pow(10, -places - 1) AS BIGINT) AS DOUBLE)
       ELSE invoke(lambda factor: invoke(lambda high, other:
         (value * factor - (kept + 5e-1)) + ((high * other - value * factor + high * (factor - other)
           + (value - high) * other) + (value - high) * (factor - other)),
         lineage.upper_half(value), lineage.upper_half(factor)), pow(10, places)) END;

lineage.upper_half(value) AS
  value * 134217729 - (value * 134217729 - value);

-- A decimal as a whole count of its last place, and the way back.
lineage.digits(value) AS
  CAST(own.replace(CAST(value AS VARCHAR), '.') AS DECIMAL(38, 0));

lineage.scaled(units, exponent) AS
  CAST(units AS VARCHAR) || exponent;

lineage.whole_quotient(a, b) AS
  CAST((a - a % b) / b AS DECIMAL(38, 0));

lineage.ten_to(exponent) AS
  CAST(rpad('1', exponent + 1, '0') AS DECIMAL(38, 0));

-- Both count the twentieth place, as does the result. Each partial product fits in 38 digits.
lineage.long_product(a, b) AS
  invoke(lambda part, other:
    lineage.whole_quotient(a, 100000000000000000000.) * b
      + part * lineage.whole_quotient(b, 100000000000000000000.)
      + lineage.whole_quotient(
        part * lineage.whole_quotient(other, 10000000000)
          + lineage.whole_quotient(part * (other % 10000000000), 10000000000)
          + CAST(sign(part) * sign(other) AS BIGINT) * 5000000000,
        10000000000),
    a % 100000000000000000000., b % 100000000000000000000.);

-- Long division, five digits at a time, gives a quotient with 20 places and what is left over.
lineage.long_division(a, b) AS
  own.reduce([1, 2, 3, 4], CAST([lineage.whole_quotient(a, b), a % b] AS DECIMAL(38, 0)[]),
    lambda state, step: CAST([
      state[1] * 100000 + lineage.whole_quotient(state[2] * 100000, b),
      state[2] * 100000 % b] AS DECIMAL(38, 0)[]),
    lambda state: state);

-- One that does not end within its `places` is known only if those are at most `most`.
lineage.long_quotient(a, b, places, most) AS
  CASE WHEN a IS NOT NULL AND b IS NOT NULL THEN
    CAST(sign(a) * sign(b) AS INTEGER) * invoke(lambda state, unit:
      state[1] - state[1] % unit + CASE
        WHEN places > most AND (state[2] <> 0 OR state[1] % unit <> 0) THEN lineage.too_long('a quotient')
        WHEN state[1] % unit * 2 >= unit OR (unit = 1 AND state[2] * 2 >= abs(b)) THEN unit ELSE 0 END,
      lineage.long_division(abs(a), abs(b)), lineage.ten_to(20 - least(places, 20))) END;

lineage.units(value) AS
  lineage.digits(CAST(value AS DECIMAL(38, 20)));

lineage.round_to(value, places, nearest) AS
  invoke(lambda units, unit:
    CAST(lineage.scaled(units - units % unit
      + CASE WHEN nearest AND abs(units % unit) * 2 >= unit THEN CAST(sign(units) AS INTEGER) * unit ELSE 0 END,
      'E-20') AS DECIMAL(38, 20)),
    lineage.units(value) * CAST(places >= -18 AS INTEGER),
    lineage.ten_to(CASE WHEN places BETWEEN -18 AND 20 THEN 20 - places ELSE 0 END));

-- Euclid's steps, of which two bigints need at most 92.
gcd(one, other) AS
  own.reduce(own.sequence(1, 92), CAST([abs(one), abs(other)] AS BIGINT[]),
    lambda pair, step: CASE WHEN pair[2] = 0 THEN pair ELSE [pair[2], pair[1] % pair[2]] END,
    lambda pair: pair[1]);

lcm(one, other) AS
  abs(divide(one, greatest(gcd(one, other), 1)) * other);

to_hex(value) AS
  printf('%x', CAST(value AS BIGINT));
