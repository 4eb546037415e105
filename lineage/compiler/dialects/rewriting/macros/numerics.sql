-- PostgreSQL's numeric while it is being computed: `digits` / 10^`scale`, with up to 37 digits.
-- PostgreSQL's own value lies within `doubt` of that, and has from `scale` to `most` places.
-- It is NULL when its digits are.
number(_digits, _scale, _most, _doubt) AS
  {'digits': CAST(_digits AS HUGEINT), 'scale': CAST(_scale AS INTEGER),
   'most': CAST(_most AS INTEGER), 'doubt': CAST(_doubt AS DOUBLE)};

whole_number(_value) AS
  lineage.number(_value, 0, 0, 0);

or_null(n) AS
  CASE WHEN n.digits IS NOT NULL THEN n END;

power_of_ten(_exponent) AS
  CAST(pow(10, _exponent >> 1) AS HUGEINT) * CAST(pow(10, (_exponent + 1) >> 1) AS HUGEINT);

-- It may count one too many.
digit_count(_digits) AS
  CAST(floor(log10(abs(CAST(_digits AS DOUBLE)) + 1)) AS INTEGER) + 1;

roughly(_n) AS
  CAST(_n['digits'] AS DOUBLE) * pow(10, -_n['scale']);

at_scale(n, scale) AS
  CASE WHEN scale = n.scale THEN n
       WHEN scale > n.scale
       THEN lineage.number(n.digits * lineage.power_of_ten(scale - n.scale), scale, n.most, n.doubt)
       ELSE invoke(lambda unit: lineage.number(n.digits // unit, scale, n.most,
         n.doubt + abs(CAST(n.digits % unit AS DOUBLE)) * pow(10, -n.scale)),
         lineage.power_of_ten(least(n.scale - scale, 38))) END;

shortened(n, length) AS
  lineage.at_scale(n, n.scale - greatest(lineage.digit_count(n.digits) - length, 0));

-- The ways in. From the text of a DECIMAL, whose zeros at the end say nothing.
trimmed(written, most) AS
  invoke(lambda short: lineage.number(replace(short, '.', ''), length(short) - strpos(short, '.'),
    greatest(most, length(short) - strpos(short, '.')), 0), rtrim(written, '0'));

padded(n, scale) AS
  lineage.at_scale(n, greatest(n.scale, scale));

-- A quotient's size tells its places, but one that begins with 1 may have four more.
as_quotient(n) AS
  invoke(lambda head: lineage.at_scale(
    lineage.number(n.digits, n.scale, greatest(n.most, 16 - 4 * head.weight
      + CASE WHEN head.first = 1 THEN 4 ELSE 0 END), 0),
    greatest(n.scale, 16 - 4 * head.weight)), lineage.leading(n));

read_number(written) AS
  invoke(lambda part:
    invoke(lambda figures, places:
      CASE WHEN part.whole || part.fraction = ''
           THEN error('a DECIMAL of DuckDB cannot be ' || written)
           ELSE lineage.padded(lineage.number(part.sign || '0' || left(figures, 37),
             places - greatest(length(figures) - 37, 0), greatest(places, 0),
             CASE WHEN length(rtrim(figures, '0')) > 37
                  THEN pow(10, length(figures) - 37 - places) ELSE 0 END), 0) END,
      ltrim(part.whole || part.fraction, '0'),
      length(part.fraction) - coalesce(CAST(nullif(part.exponent, '') AS INTEGER), 0)),
    regexp_extract(written, '^\s*([-+]?)(\d*)\.?(\d*)(?:[eE]([-+]?\d+))?',
      ['sign', 'whole', 'fraction', 'exponent']));

-- The ways out. Each stops unless its answer is PostgreSQL's.
held(n, scale) AS
  CAST(CASE WHEN n.doubt = 0 AND n.scale <= scale THEN n.digits * lineage.power_of_ten(scale - n.scale)
            WHEN n.doubt = 0 AND n.digits % lineage.power_of_ten(least(n.scale - scale, 38)) = 0
            THEN n.digits // lineage.power_of_ten(least(n.scale - scale, 38))
            ELSE error('a numeric near ' || printf('%.6g', lineage.roughly(n))
              || ' has more digits on PostgreSQL than we can give a DECIMAL of DuckDB;'
              || ' round it where it is computed, as in round(a / b, 10), or cast it to float')
       END AS DECIMAL(38, 0));

parse_numeric(value) AS
  CASE WHEN length(value) <= 21 AND NOT contains(lower(value), 'e') THEN CAST(value AS DECIMAL(38, 20))
       ELSE lineage.held(lineage.read_number(value), 20) * 0.00000000000000000001 END;

number_text(n) AS
  invoke(lambda figures:
    CASE WHEN n.digits < 0 THEN '-' ELSE '' END || left(figures, length(figures) - n.most)
      || CASE WHEN n.most > 0 THEN '.' || right(figures, n.most) ELSE '' END,
    invoke(lambda bare: repeat('0', n.most + 1 - length(bare)) || bare,
      CAST(abs(lineage.held(n, n.most)) AS VARCHAR)));

too_close(_n) AS
  error('a numeric near ' || printf('%.6g', lineage.roughly(_n))
    || ' needs more digits than a DECIMAL of DuckDB has; keep fewer places, or cast its operands to float');

for_float(n) AS
  CASE WHEN n.doubt > 1e-9 * abs(lineage.roughly(n)) THEN lineage.too_close(n)
       ELSE CAST(n.digits AS VARCHAR) || 'e' || CAST(-n.scale AS VARCHAR) END;

-- `way` is round, trunc, floor or ceil. Each adds its share of a unit, and then cuts.
rounded(n, places, way) AS
  CASE WHEN places IS NULL OR n.digits IS NULL THEN NULL
       WHEN places >= n.scale THEN n
       ELSE invoke(lambda unit: invoke(lambda lifted:
         CASE WHEN n.doubt > 0 AND n.doubt * 1.01 * pow(10, n.scale) + 1
                >= CAST(least(lifted % unit, unit - lifted % unit) AS DOUBLE)
              THEN lineage.too_close(n)
              ELSE lineage.number(sign(n.digits) * (lifted // unit), places, places, 0) END,
         abs(n.digits) + CASE WHEN way = 'round' THEN unit >> 1
                              WHEN way = if(n.digits > 0, 'ceil', 'floor') THEN unit - 1 ELSE 0 END),
         lineage.power_of_ten(least(n.scale - places, 38))) END;

-- The sign of a - b.
compare(a, b) AS
  invoke(lambda gap:
    CASE WHEN gap.doubt > 0 AND gap.doubt * 1.01 >= abs(lineage.roughly(gap)) THEN lineage.too_close(a)
         ELSE sign(gap.digits) END,
    lineage.plus(a, lineage.negated(b)));

-- Twenty places, and then what follows them as a float.
sort_key(n) AS
  CASE WHEN n.digits IS NOT NULL THEN invoke(lambda cut: row(cut.digits, sign(n.digits) * cut.doubt),
    lineage.at_scale(lineage.number(n.digits, n.scale, 0, 0), 20)) END;

-- Arithmetic.
negated(n) AS
  lineage.number(-n.digits, n.scale, n.most, n.doubt);

absolute(n) AS
  lineage.number(abs(n.digits), n.scale, n.most, n.doubt);

plus(a, b) AS
  invoke(lambda scale:
    invoke(lambda x, y: lineage.number(x.digits + y.digits, x.scale, greatest(x.most, y.most), x.doubt + y.doubt),
      lineage.at_scale(a, scale), lineage.at_scale(b, scale)),
    least(greatest(a.scale, b.scale),
      36 - greatest(lineage.digit_count(a.digits) - a.scale, lineage.digit_count(b.digits) - b.scale)));

times(a, b) AS
  CASE WHEN a.doubt + b.doubt = 0 AND abs(CAST(a.digits AS DOUBLE) * CAST(b.digits AS DOUBLE)) < 1e37
       THEN lineage.number(a.digits * b.digits, a.scale + b.scale, a.most + b.most, 0)
       ELSE invoke(lambda x, y:
         lineage.number(x.digits * y.digits, x.scale + y.scale, x.most + y.most,
           x.doubt * (abs(lineage.roughly(y)) + y.doubt) + y.doubt * abs(lineage.roughly(x))),
         lineage.shortened(a, greatest(18, 37 - lineage.digit_count(b.digits))),
         lineage.shortened(b, greatest(19, 37 - lineage.digit_count(a.digits)))) END;

-- The first digit in base 10000, and its exponent, from which PostgreSQL chooses a result's places.
leading(n) AS
  invoke(lambda figures:
    invoke(lambda place:
      {'weight': place >> 2, 'first': CAST(left(figures || '000', (place & 3) + 1) AS INTEGER)},
      CASE WHEN n.digits = 0 THEN 0 ELSE length(figures) - n.scale - 1 END),
    CAST(abs(n.digits) AS VARCHAR));

-- One step of a long division. `next.whole` is the power of ten to go on by.
divided_further(state, next) AS
  invoke(lambda dividend: invoke(lambda more:
    {'whole': state.whole * next.whole + more, 'rest': dividend - more * state.divisor, 'divisor': state.divisor},
    dividend // state.divisor), state.rest * next.whole);

-- a * 10^shift / b, in as many steps as keep each dividend within 38 digits.
long_division(a, b, shift) AS
  invoke(lambda first, step:
    list_reduce(
      list_prepend({'whole': CAST(0 AS HUGEINT), 'rest': a, 'divisor': b},
        list_transform(list_prepend(first, list_transform(range(shift - first, 0, -step), lambda left_over: least(left_over, step))),
          lambda by_digits: {'whole': lineage.power_of_ten(by_digits), 'rest': a, 'divisor': b})),
      lambda so_far, following: lineage.divided_further(so_far, following)),
    least(shift, greatest(38 - lineage.digit_count(a), 0)), greatest(38 - lineage.digit_count(b), 1));

-- The usual case, of up to 13 digits, which floats hold exactly. It takes one division.
short_weight(_digits, _scale) AS
  if(_digits = 0, 0, (CAST(floor(log10(greatest(abs(_digits), 1))) AS INTEGER) - _scale) >> 2);

short_first(_digits, _shift) AS
  floor(abs(_digits) * pow(10, greatest(-_shift, 0)) / pow(10, greatest(_shift, 0)));

short_quotient(a, a_scale, b, b_scale) AS
  invoke(lambda scale:
    lineage.number((a * lineage.power_of_ten(scale + b_scale - a_scale) + sign(a) * (abs(b) >> 1)) // b, scale, scale, 0),
    invoke(lambda above, below: greatest(a_scale, b_scale, 16 - 4 * (above - below - CAST(
        lineage.short_first(a, a_scale + 4 * above) <= lineage.short_first(b, b_scale + 4 * below) AS INTEGER))),
      lineage.short_weight(a, a_scale), lineage.short_weight(b, b_scale)));

-- PostgreSQL keeps 16 digits, and at least as many places as either operand has.
over(a, b) AS
  CASE WHEN a.digits IS NULL OR b.digits IS NULL THEN NULL
       WHEN b.digits = 0 THEN error('division by zero')
       WHEN a.doubt + b.doubt = 0 AND greatest(a.most, b.most) <= 8 AND a.most + b.most = a.scale + b.scale
         AND least(a.scale, b.scale) >= 0 AND greatest(abs(a.digits), abs(b.digits)) < 10000000000000
       THEN lineage.short_quotient(CAST(a.digits AS BIGINT), a.scale, CAST(b.digits AS BIGINT), b.scale)
       ELSE invoke(lambda wanted: invoke(lambda shift: invoke(lambda found, scale, most:
         lineage.number(
           sign(a.digits) * sign(b.digits) * (found.whole + CAST(found.rest >= found.divisor - found.rest AS INTEGER)),
           scale, most,
           CASE WHEN a.doubt + b.doubt > 0
                THEN pow(10, -scale) + (a.doubt + b.doubt * abs(lineage.roughly(a) / lineage.roughly(b)))
                  / greatest(abs(lineage.roughly(b)) - b.doubt, 1e-300)
                WHEN found.rest > 0 AND scale < most THEN pow(10, -scale) ELSE 0 END),
         lineage.long_division(abs(a.digits), abs(b.digits), shift),
         shift + a.scale - b.scale, greatest(wanted, a.most, b.most)),
         greatest(least(wanted + b.scale - a.scale, 35 - lineage.digit_count(a.digits) + lineage.digit_count(b.digits)), 0)),
         invoke(lambda above, below: greatest(a.scale, b.scale, 0,
           16 - 4 * (above.weight - below.weight - CAST(above.first <= below.first AS INTEGER))),
           lineage.leading(a), lineage.leading(b))) END;

-- A float gives the first 18 digits, and what their square misses gives those that follow.
root_to(number, wanted) AS
  CASE WHEN number.digits < 0 THEN error('cannot take the square root of a negative number')
       WHEN number.digits = 0 THEN lineage.number(0, 0, wanted, sqrt(number.doubt))
       ELSE invoke(lambda n: invoke(lambda half: invoke(lambda square, scale: invoke(lambda guess: invoke(lambda missing:
         lineage.number(guess * lineage.power_of_ten(scale - half) + CAST(round(missing) AS HUGEINT),
           scale, greatest(wanted, n.most),
           n.doubt / sqrt(lineage.roughly(n)) + CASE
             WHEN n.doubt > 0 OR (missing <> 0 AND scale < greatest(wanted, n.most))
               OR abs(missing - floor(missing) - 0.5) <= abs(missing) * 1e-15
             THEN pow(10, -scale) * (1 + abs(missing) * 1e-15) ELSE 0 END),
         CAST(square - guess * guess AS DOUBLE) / (guess + sqrt(CAST(square AS DOUBLE))) * pow(10, scale - half)),
         CAST(sqrt(CAST(square AS DOUBLE)) AS HUGEINT)),
         n.digits * lineage.power_of_ten(2 * half - n.scale), least(wanted, half + 18)),
         least(wanted, (36 - lineage.digit_count(n.digits) + n.scale) >> 1)),
         lineage.shortened(number, 35)) END;

root(n) AS
  lineage.root_to(n, greatest(15 - 2 * struct_extract(lineage.leading(n), 'weight'), n.scale, 0));

-- Aggregates add up the whole parts and 28 places of the fractions apart.
parts(n) AS
  CASE WHEN n.digits IS NULL THEN NULL
       WHEN n.scale BETWEEN 0 AND 28 THEN invoke(lambda whole:
         {'whole': whole, 'scale': n.scale, 'most': n.most, 'doubt': n.doubt,
          'fraction': (n.digits - whole * lineage.power_of_ten(n.scale)) * lineage.power_of_ten(28 - n.scale)},
         n.digits // lineage.power_of_ten(n.scale))
       ELSE invoke(lambda cut:
         {'whole': cut.digits // 10000000000000000000000000000, 'scale': n.scale, 'most': n.most,
          'doubt': cut.doubt, 'fraction': cut.digits % 10000000000000000000000000000},
         lineage.at_scale(n, 28)) END;

summed(whole, fraction, scale, most, doubt) AS
  lineage.plus(lineage.whole_number(whole),
    lineage.at_scale(lineage.number(fraction, 28, most, doubt), least(scale, 28)));

-- `lost` is 1 for a sample, and 0 for a population.
variance(total, squares, size, lost) AS
  CASE WHEN size > lost THEN lineage.over(
    invoke(lambda gap: if(gap.digits < 0, lineage.number(0, gap.scale, gap.most, gap.doubt), gap),
      lineage.plus(lineage.times(lineage.whole_number(size), squares), lineage.negated(lineage.times(total, total)))),
    lineage.whole_number(CAST(size AS HUGEINT) * (size - lost))) END;

deviation(variance) AS
  lineage.root_to(variance, variance.scale);

-- What only a float can compute. `doubt` is what the operands' own doubt does to the result.
estimate(value, doubt) AS
  invoke(lambda part:
    lineage.number(replace(part[1], '.', ''), 16 - CAST(part[2] AS INTEGER), 1000, doubt + abs(value) * 4e-15),
    string_split(printf('%.16e', value), 'e'));

as_float(_n) AS
  CAST(CAST(_n['digits'] AS VARCHAR) || 'e' || CAST(-_n['scale'] AS VARCHAR) AS DOUBLE);

float_doubt(_n) AS
  _n['doubt'] + abs(lineage.roughly(_n)) * 2e-16;

is_short(_n) AS
  _n['doubt'] = 0 AND length(rtrim(CAST(abs(_n['digits']) AS VARCHAR), '0')) <= 15;

natural_logarithm(n) AS
  invoke(lambda x:
    lineage.estimate(ln(lineage.positive(x)), if(x = 1 AND lineage.is_short(n), 0, lineage.float_doubt(n) / x)),
    lineage.as_float(n));

logarithm(base, n) AS
  CASE WHEN base.digits IS NOT NULL AND n.digits IS NOT NULL THEN invoke(lambda b, x: invoke(lambda result:
    CASE WHEN pow(b, round(result)) = x AND lineage.is_short(base) AND lineage.is_short(n)
         THEN lineage.number(round(result), 0, 1000, 0)
         ELSE lineage.estimate(result,
           (lineage.float_doubt(n) / x + abs(result) * lineage.float_doubt(base) / b) / abs(ln(b))) END,
    lineage.float_quotient(ln(lineage.positive(x)), ln(lineage.positive(b)))),
    lineage.as_float(base), lineage.as_float(n)) END;

natural_power(n) AS
  CASE WHEN n.digits = 0 AND n.doubt = 0 THEN lineage.number(1, 0, 1000, 0)
       ELSE invoke(lambda result: lineage.estimate(result, result * lineage.float_doubt(n)),
         lineage.exponential(lineage.as_float(n))) END;

-- A whole power is multiplied out, and keeps 16 places or those of its base.
raised(base, exponent) AS
  invoke(lambda b, e:
    CASE WHEN b IS NULL OR e IS NULL THEN NULL
         WHEN base.doubt = 0 AND lineage.is_short(exponent) AND e = floor(e) AND e BETWEEN 0 AND 120
           AND e * log10(greatest(abs(CAST(base.digits AS DOUBLE)), 1)) < 37
         THEN invoke(lambda n, scale:
           invoke(lambda kept: lineage.number(kept.digits, scale, greatest(scale, base.most),
               CASE WHEN n.scale > scale AND base.most > scale THEN pow(10, -scale) ELSE 0 END),
             lineage.at_scale(lineage.rounded(n, scale, 'round'), scale)),
           lineage.number(list_reduce(
             list_prepend(CAST(1 AS HUGEINT), list_transform(range(CAST(e AS INTEGER)), lambda turn: base.digits)),
             lambda product, factor: product * factor), base.scale * e, 0, 0),
           greatest(16, base.scale))
         ELSE invoke(lambda result: lineage.estimate(result, if(e = floor(e), 1e-16, 0) + CASE
             WHEN b = 0 THEN pow(base.doubt, e)
             ELSE abs(result) * (abs(e / b) * lineage.float_doubt(base) + abs(ln(abs(b))) * lineage.float_doubt(exponent)) END),
           lineage.power(b, e)) END,
    lineage.as_float(base), lineage.as_float(exponent));
