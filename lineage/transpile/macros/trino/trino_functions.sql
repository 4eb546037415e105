-- DuckDB's functions, and a few of our own, in Trino's SQL.
error(message) AS
  own.fail(message);

list_extract(items, place) AS
  own.element_at(items, nullif(place, 0));

pair(one, other) AS
  own.row(one, other);

-- Trino's own give NULL beside a NULL.
greatest(values...) AS
  own.array_max(lineage.present([values]));

greatest(one, other) AS
  coalesce(own.greatest(one, other), one, other);

least(values...) AS
  own.array_min(lineage.present([values]));

least(one, other) AS
  coalesce(own.least(one, other), one, other);

divide(dividend, divisor) AS
  dividend / divisor;

xor(one, other) AS
  own.bitwise_xor(one, other);

shift_right(value, bits) AS
  own.bitwise_right_shift_arithmetic(value, bits);

isnan(value) AS
  own.is_nan(value);

-- To PostgreSQL, NaN equals itself and is above every number. To Trino it is neither.
lineage.ordered(value) AS
  CASE WHEN isnan(value) THEN error('cannot compare NaN on Trino') ELSE value END;

round(value) AS
  own.round(value);

lineage.integer_syntax(value) AS
  CASE WHEN regexp_full_match(value, '\s*[-+]?\d+\s*') THEN lineage.bare(value)
       ELSE error('invalid input syntax for an integer: "' || value || '"') END;

printf(pattern, value) AS
  CASE WHEN value IS NOT NULL THEN own.format(pattern, value) END;

contains(value, wanted) AS
  strpos(value, wanted) > 0;

strlen(value) AS
  length(encode(value));

replace(value, old, new) AS
  CASE WHEN old = '' AND new IS NOT NULL THEN value ELSE own.replace(value, old, new) END;

repeat(value, count) AS
  CASE WHEN value = '' AND count IS NOT NULL THEN '' ELSE rpad('', length(value) * count, value) END;

trim(value, characters) AS
  own.ltrim(own.rtrim(value, characters), characters);

ltrim(value, characters) AS
  own.ltrim(value, characters);

rtrim(value, characters) AS
  own.rtrim(value, characters);

ascii(value) AS
  CASE WHEN value = '' THEN 0 ELSE own.codepoint(own.cast(own.substr(value, 1, 1) AS own.varchar(1))) END;

character(code) AS
  own.chr(code);

string_split(value, separator) AS
  own.split(value, separator);

split_at_matches(value, pattern) AS
  own.regexp_split(value, pattern);

encode(value) AS
  own.to_utf8(value);

hex(bytes) AS
  own.to_hex(bytes);

unhex(digits) AS
  own.from_hex(digits);

md5(bytes) AS
  lower(hex(own.md5(bytes)));

sha256(bytes) AS
  hex(own.sha256(bytes));

-- The last eight bytes of the MD5, from the last one back, as on DuckDB.
lineage.hll_hash(value) AS
  own.bitwise_right_shift(own.from_big_endian_64(own.reverse(own.substr(own.md5(encode(value)), 9))), 1);

now() AS
  CAST(own.now() AS TIMESTAMPTZ);

day_number(day) AS
  own.date_diff('day', DATE '1970-01-01', day);

add_days(day, count) AS
  own.date_add('day', count, day);

add_months(moment, count) AS
  own.date_add('month', count, moment);

last_day(moment) AS
  own.last_day_of_month(moment);

start_of(unit, day) AS
  own.date_trunc(unit, day);

dayofyear(moment) AS
  own.day_of_year(moment);

isodow(moment) AS
  own.day_of_week(moment);

isoyear(moment) AS
  own.year_of_week(moment);

microsecond(moment) AS
  CAST(own.replace(own.substr(CAST(CAST(moment AS TIMESTAMP) AS VARCHAR), -9), '.') AS BIGINT);

monthname(moment) AS
  own.date_format(moment, '%M');

dayname(moment) AS
  own.date_format(moment, '%W');

-- What is added to a timestamp must fit in an integer.
make_timestamp(units) AS
  add_days(
    add_seconds(
      CAST('1970-01-01 00:00:00.' || own.lpad(CAST(lineage.modulo(units, 1000000) AS VARCHAR), 6, '0') AS TIMESTAMP),
      lineage.modulo(units, 86400000000) / 1000000),
    (units - lineage.modulo(units, 86400000000)) / 86400000000);

utc_instant(moment) AS
  own.with_timezone(moment, 'UTC');

add_seconds(moment, count) AS
  own.date_add('second', count, moment);

seconds_between(earlier, later) AS
  own.date_diff('second', earlier, later);

change_zone(moment, old, new) AS
  CAST(own.at_timezone(own.with_timezone(moment, old), new) AS TIMESTAMP);

lineage.in_utc(instant) AS
  CAST(own.at_timezone(instant, 'UTC') AS TIMESTAMP);

lineage.json_escaped(value) AS
  own.json_format(own.cast(CAST(value AS VARCHAR) AS json));

lineage.json_unescaped(document) AS
  own.json_extract_scalar(document, '$');

json_valid(value) AS
  own.try(own.json_parse(value)) IS NOT NULL;
