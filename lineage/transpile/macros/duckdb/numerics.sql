-- PostgreSQL's numeric while it is being computed: `digits` / 10^`scale`, with up to 37 digits.
-- PostgreSQL's own value lies within `doubt` of that, and has from `scale` to `most` places.
-- It is NULL when its digits are. DuckDB's time to plan doubles with each lambda in another's body,
-- so a long computation is a chain of macros, each of which takes the result of the one before.
number(_digits, _scale, _most, _doubt) AS
  CAST(row(_digits, _scale, _most, _doubt) AS STRUCT(digits HUGEINT, scale INTEGER, most INTEGER, doubt DOUBLE));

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
  CASE WHEN scale >= n.scale
       THEN lineage.number(n.digits * lineage.power_of_ten(scale - n.scale), scale, n.most, n.doubt)
       ELSE lineage.number(n.digits // lineage.unit(n, scale), scale, n.most,
         n.doubt + abs(CAST(n.digits % lineage.unit(n, scale) AS DOUBLE)) * pow(10, -n.scale)) END;

-- One in the last of so many places, counted in a number's digits.
unit(_n, _places) AS
  lineage.power_of_ten(least(_n['scale'] - _places, 38));

shortened(_n, _length) AS
  lineage.at_scale(_n, _n['scale'] - greatest(lineage.digit_count(_n['digits']) - _length, 0));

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
            ELSE lineage.without_places(n, scale) END AS DECIMAL(38, 0));

without_places(n, scale) AS
  CASE WHEN n.doubt = 0 AND n.digits % lineage.unit(n, scale) = 0 THEN n.digits // lineage.unit(n, scale)
       ELSE lineage.too_long(n) END;

parse_numeric(value) AS
  CASE WHEN length(value) <= 21 AND NOT contains(lower(value), 'e') THEN CAST(value AS DECIMAL(38, 20))
       ELSE lineage.held(lineage.read_number(value), 20) * 0.00000000000000000001 END;

number_text(n) AS
  invoke(lambda figures:
    CASE WHEN n.digits < 0 THEN '-' ELSE '' END || left(figures, length(figures) - n.most)
      || CASE WHEN n.most > 0 THEN '.' || right(figures, n.most) ELSE '' END,
    invoke(lambda bare: repeat('0', n.most + 1 - length(bare)) || bare,
      CAST(abs(lineage.held(n, n.most)) AS VARCHAR)));

too_long(_n) AS
  error('a numeric near ' || printf('%.6g', lineage.roughly(_n))
    || ' needs more digits than a DECIMAL of DuckDB has; round it to fewer places where it is computed,'
    || ' as in round(a / b, 10), or compute with floats, as in a::float / b');

for_float(n) AS
  CASE WHEN n.doubt > 1e-9 * abs(lineage.roughly(n)) THEN lineage.too_long(n)
       ELSE CAST(n.digits AS VARCHAR) || 'e' || CAST(-n.scale AS VARCHAR) END;

-- `way` is round, trunc, floor or ceil. Each adds its share of a unit, and then cuts.
rounded(n, places, way) AS
  CASE WHEN places IS NULL OR n.digits IS NULL THEN NULL
       WHEN places >= n.scale THEN n
       ELSE invoke(lambda unit: invoke(lambda lifted:
         lineage.number(sign(n.digits) * (lifted // unit), places, places,
           CASE WHEN n.doubt > 0 AND n.doubt * 1.01 * pow(10, n.scale) + 1
                  >= CAST(least(lifted % unit, unit - lifted % unit) AS DOUBLE)
                THEN n.doubt + pow(10, -places) ELSE 0 END),
         abs(n.digits) + CASE WHEN way = 'round' THEN unit >> 1
                              WHEN way = CASE WHEN n.digits > 0 THEN 'ceil' ELSE 'floor' END
                              THEN unit - 1 ELSE 0 END),
         lineage.unit(n, places)) END;

-- The sign of a - b.
compare(_a, _b) AS
  lineage.sure_sign(lineage.plus(_a, lineage.negated(_b)));

sure_sign(n) AS
  CASE WHEN n.doubt > 0 AND n.doubt * 1.01 >= abs(lineage.roughly(n)) THEN lineage.too_long(n)
       ELSE sign(n.digits) END;

-- Twenty places, and then what follows them as a float.
sort_key(n) AS
  CASE WHEN n.digits IS NOT NULL THEN invoke(lambda cut: row(cut.digits, sign(n.digits) * cut.doubt),
    lineage.at_scale(lineage.number(n.digits, n.scale, 0, 0), 20)) END;

keyed(n) AS
  CASE WHEN n.digits IS NOT NULL THEN row(lineage.sort_key(n), n) END;

-- Arithmetic.
negated(n) AS
  lineage.number(-n.digits, n.scale, n.most, n.doubt);

absolute(n) AS
  lineage.number(abs(n.digits), n.scale, n.most, n.doubt);

plus(a, b) AS
  invoke(lambda x, y: lineage.number(x.digits + y.digits, x.scale, greatest(x.most, y.most), x.doubt + y.doubt),
    lineage.at_scale(a, lineage.common_scale(a, b)), lineage.at_scale(b, lineage.common_scale(a, b)));

common_scale(_a, _b) AS
  least(greatest(_a['scale'], _b['scale']), 36 - greatest(
    lineage.digit_count(_a['digits']) - _a['scale'], lineage.digit_count(_b['digits']) - _b['scale']));

times(a, b) AS
  CASE WHEN a.doubt + b.doubt = 0 AND abs(CAST(a.digits AS DOUBLE) * CAST(b.digits AS DOUBLE)) < 1e37
       THEN lineage.number(a.digits * b.digits, a.scale + b.scale, a.most + b.most, 0)
       ELSE lineage.shortened_product(lineage.without_zeros(a), lineage.without_zeros(b)) END;

without_zeros(n) AS
  invoke(lambda zeros: lineage.number(n.digits // lineage.power_of_ten(zeros), n.scale - zeros, n.most, n.doubt),
    length(regexp_extract(CAST(n.digits AS VARCHAR), '[1-9](0*)$', 1)));

shortened_product(a, b) AS
  invoke(lambda x, y:
    lineage.number(x.digits * y.digits, x.scale + y.scale, x.most + y.most,
      x.doubt * (abs(lineage.roughly(y)) + y.doubt) + y.doubt * abs(lineage.roughly(x))),
    lineage.shortened(a, greatest(18, 37 - lineage.digit_count(b.digits))),
    lineage.shortened(b, greatest(19, 37 - lineage.digit_count(a.digits))));

-- The first digit in base 10000, and its exponent, from which PostgreSQL chooses a result's places.
leading(_n) AS
  lineage.first_group(CAST(abs(_n['digits']) AS VARCHAR), CASE WHEN _n['digits'] = 0 THEN 0 ELSE _n['scale'] END + 1);

first_group(figures, after) AS
  {'weight': (length(figures) - after) >> 2,
   'first': CAST(left(figures || '000', ((length(figures) - after) & 3) + 1) AS INTEGER)};

-- a * 10^shift / b, in steps that keep each dividend within 38 digits. DuckDB divides a HUGEINT
-- bit by bit, so a float guesses each step's 14 digits, and the exact rest may be below zero.
-- Each item of the list but the first gives, as `whole`, the power of ten of its step.
long_division(a, b, shift, step) AS
  list_reduce(
    list_prepend(invoke(lambda whole: {'whole': whole, 'rest': a - whole * b, 'divisor': b}, a // b),
      list_transform(range(shift, 0, -step), lambda remaining:
        {'whole': lineage.power_of_ten(least(remaining, step)), 'rest': a, 'divisor': b})),
    lambda done, ahead: {
      'whole': done['whole'] * ahead['whole'] + lineage.next_digits(done, ahead),
      'rest': done['rest'] * ahead['whole'] - lineage.next_digits(done, ahead) * done['divisor'],
      'divisor': done['divisor']});

next_digits(_done, _ahead) AS
  CAST(CAST(_done['rest'] AS DOUBLE) * CAST(_ahead['whole'] AS DOUBLE) / CAST(_done['divisor'] AS DOUBLE) AS BIGINT);

division_step(_divisor) AS
  least(greatest(38 - lineage.digit_count(_divisor), 1), 14);

-- PostgreSQL keeps 16 digits, and at least as many places as either operand has.
quotient_plan(a, b, above, below) AS
  invoke(lambda wanted: {'a': a, 'b': b, 'most': greatest(wanted, a.most, b.most),
      'scale': greatest(a.scale - b.scale, least(wanted,
        35 - lineage.digit_count(a.digits) + a.scale + lineage.digit_count(b.digits) - b.scale))},
    greatest(a.scale, b.scale, 0,
      16 - 4 * (above.weight - below.weight - CAST(above.first <= below.first AS INTEGER))));

long_quotient(plan) AS
  lineage.any_quotient(plan.a, plan.b, plan.scale, plan.most,
    lineage.long_division(abs(plan.a['digits']), abs(plan.b['digits']),
      plan.scale + plan.b['scale'] - plan.a['scale'], lineage.division_step(plan.b['digits'])));

any_quotient(a, b, scale, most, found) AS
  lineage.number(
    sign(a.digits) * sign(b.digits) * (found.whole + CASE WHEN found.rest > (found.divisor - 1) >> 1 THEN 1
                                                          WHEN -found.rest > found.divisor >> 1 THEN -1 ELSE 0 END),
    scale, most,
    CASE WHEN a.doubt + b.doubt > 0
         THEN pow(10, -scale) + (a.doubt + b.doubt * abs(lineage.roughly(a) / lineage.roughly(b)))
           / greatest(abs(lineage.roughly(b)) - b.doubt, 1e-300)
         WHEN found.rest <> 0 AND scale < most THEN pow(10, -scale) ELSE 0 END);

-- The usual case, of up to 13 digits, which floats hold exactly.
short_weight(_digits, _scale) AS
  CASE WHEN _digits = 0 THEN 0 ELSE (CAST(floor(log10(abs(_digits))) AS INTEGER) - _scale) >> 2 END;

short_first(_digits, _scale) AS
  floor(abs(_digits) * 1e3 / pow(10, _scale + 4 * lineage.short_weight(_digits, _scale) + 3));

short_scale(_a, _a_scale, _b, _b_scale) AS
  greatest(_a_scale, _b_scale, 16 - 4 * (lineage.short_weight(_a, _a_scale) - lineage.short_weight(_b, _b_scale)
    - CAST(lineage.short_first(_a, _a_scale) <= lineage.short_first(_b, _b_scale) AS INTEGER)));

short_quotient(a, a_scale, b, b_scale) AS
  lineage.corrected_quotient(a, CASE WHEN b = 0 AND a IS NOT NULL THEN error('division by zero') ELSE b END,
    b_scale - a_scale, lineage.short_scale(a, a_scale, b, b_scale));

-- A float guesses a little too low. The dividend is below 2e33, so what is left of it fits a BIGINT.
corrected_quotient(a, b, shift, scale) AS
  lineage.number(lineage.low_guess(a, b, scale + shift) + (sign(a) * (abs(b) >> 1)
    + CAST(a * lineage.power_of_ten(scale + shift) - lineage.low_guess(a, b, scale + shift) * b AS BIGINT)) // b,
    scale, scale, 0);

low_guess(_a, _b, _shift) AS
  CAST(trunc(_a * pow(10, _shift) * (1 - 1e-15) / _b) AS HUGEINT);

-- DuckDB prepares a lambda's body anew for each batch, so the rare case is only called from this one.
over(a, b) AS
  CASE WHEN a.digits IS NULL OR b.digits IS NULL THEN NULL
       WHEN lineage.is_small(a) AND lineage.is_small(b)
       THEN lineage.short_quotient(CAST(a.digits AS BIGINT), a.scale, CAST(b.digits AS BIGINT), b.scale)
       ELSE lineage.long_quotient(lineage.checked_plan(a, b)) END;

is_small(n) AS
  n.doubt = 0 AND n.most = n.scale AND n.scale BETWEEN 0 AND 8 AND abs(n.digits) < 10000000000000;

checked_plan(a, b) AS
  CASE WHEN b.digits = 0 THEN error('division by zero')
       ELSE lineage.quotient_plan(a, b, lineage.leading(a), lineage.leading(b)) END;

-- A float gives the first 18 digits of a root, and what their square misses gives the others.
root_to(_n, _wanted) AS
  lineage.corrected_root(lineage.guessed_root(lineage.root_plan(lineage.shortened(_n, 35), _wanted)));

root_plan(n, wanted) AS
  CASE WHEN n.digits < 0 THEN error('cannot take the square root of a negative number')
       ELSE invoke(lambda half: {'square': n.digits * lineage.power_of_ten(2 * half - n.scale), 'half': half,
           'scale': least(wanted, half + 18), 'most': greatest(wanted, n.most),
           'doubt': least(sqrt(n.doubt), n.doubt / greatest(sqrt(lineage.roughly(n)), 1e-150))},
         least(wanted, (36 - lineage.digit_count(n.digits) + n.scale) >> 1)) END;

guessed_root(plan) AS
  invoke(lambda guess: {'plan': plan, 'digits': guess * lineage.power_of_ten(plan.scale - plan.half),
      'missing': CAST(plan.square - guess * guess AS DOUBLE) * pow(10, plan.scale - plan.half)
        / greatest(guess + sqrt(CAST(plan.square AS DOUBLE)), 1)},
    CAST(sqrt(CAST(plan.square AS DOUBLE)) AS HUGEINT));

corrected_root(found) AS
  lineage.number(found.digits + CAST(round(found.missing) AS HUGEINT), found.plan['scale'], found.plan['most'],
    found.plan['doubt'] + CASE
      WHEN found.plan['doubt'] > 0 OR (found.missing <> 0 AND found.plan['scale'] < found.plan['most'])
        OR abs(found.missing - floor(found.missing) - 0.5) <= abs(found.missing) * 1e-15
      THEN pow(10, -found.plan['scale']) * (1 + abs(found.missing) * 1e-15) ELSE 0 END);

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

summed(_whole, _fraction, _scale, _most, _doubt) AS
  lineage.plus(lineage.whole_number(_whole),
    lineage.at_scale(lineage.number(_fraction, 28, _most, _doubt), least(_scale, 28)));

-- `_lost` is 1 for a sample, and 0 for a population.
variance(_total, _squares, _size, _lost) AS
  lineage.over(
    lineage.absolute(lineage.plus(
      lineage.times(lineage.whole_number(_size), _squares), lineage.negated(lineage.squared(_total)))),
    lineage.whole_number(nullif(CAST(_size AS HUGEINT) * (_size - _lost), 0)));

squared(n) AS
  lineage.times(n, n);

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
    lineage.estimate(ln(lineage.positive(x)),
      CASE WHEN x = 1 AND lineage.is_short(n) THEN 0 ELSE lineage.float_doubt(n) / x END),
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

raised(_base, _exponent) AS
  lineage.chosen_power(lineage.with_product(lineage.power_operands(_base, _exponent)));

power_operands(base, exponent) AS
  {'base': base, 'exponent': exponent, 'b': lineage.as_float(base), 'e': lineage.as_float(exponent),
   'scale': greatest(16, base.scale), 'most': greatest(16, base.most),
   'length': abs(lineage.as_float(exponent)) * log10(abs(CAST(base.digits AS DOUBLE)) + 1),
   'is_whole': base.doubt = 0 AND lineage.is_short(exponent) AND lineage.as_float(exponent) % 1 = 0};

-- A whole power is multiplied out, where 37 digits are enough for that.
with_product(p) AS
  struct_insert(p, product := CASE
    WHEN p.is_whole AND abs(p.e) <= 120 AND CASE
      WHEN p.e >= 0 THEN p.length < 37 OR (p.scale <= 20 AND pow(abs(p.b), p.e) < 1e12)
      ELSE p.length < 37 AND p.base['scale'] BETWEEN 0 AND 20 AND pow(abs(p.b), p.e) < 1e17 END
    THEN list_reduce(
      list_prepend(lineage.whole_number(1), list_transform(range(CAST(abs(p.e) AS INTEGER)), lambda turn: p.base)),
      lambda done, factor: lineage.times(done, factor)) END);

chosen_power(p) AS
  CASE WHEN p.b IS NULL OR p.e IS NULL THEN NULL
       WHEN p.product IS NOT NULL THEN lineage.power_places(
         CASE WHEN p.e < 0 THEN lineage.inverse(p.product, p.scale, p.most) ELSE p.product END, p.scale, p.most)
       WHEN p.b = 1 AND lineage.is_short(p.base) THEN lineage.number(1, 0, 1000, 0)
       -- Nothing is left of it in the places that a whole power keeps.
       WHEN p.is_whole AND abs(p.e) < 2e9 AND p.b <> 0 AND pow(abs(p.b), p.e) < pow(10, -p.most - 2)
       THEN lineage.number(0, p.scale, p.most, 0)
       ELSE lineage.estimated_power(p.base, p.exponent, p.b, p.e) END;

inverse(_n, _scale, _most) AS
  lineage.any_quotient(lineage.whole_number(1), _n, _scale, _most, lineage.long_division(
    CAST(1 AS HUGEINT), abs(_n['digits']), _scale + _n['scale'], lineage.division_step(_n['digits'])));

-- It keeps 16 places, or those of its base.
power_places(n, scale, most) AS
  invoke(lambda kept: lineage.number(kept.digits, scale, most,
      CASE WHEN n.most > scale AND most > scale THEN pow(10, -scale) ELSE 0 END + kept.doubt),
    lineage.at_scale(lineage.rounded(n, scale, 'round'), scale));

estimated_power(base, exponent, b, e) AS
  invoke(lambda result: lineage.estimate(result, 1e-16 * CAST(e = floor(e) AS INTEGER) + CASE
      WHEN b = 0 THEN pow(base.doubt, e)
      ELSE abs(result) * (abs(e / b) * lineage.float_doubt(base) + abs(ln(abs(b))) * lineage.float_doubt(exponent)) END),
    lineage.power(b, e));
