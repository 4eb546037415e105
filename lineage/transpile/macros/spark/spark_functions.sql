-- DuckDB's functions, and a few of our own, in Spark's SQL.
error(message) AS
  CASE WHEN message IS NOT NULL THEN own.raise_error(message) END;

list_extract(items, place) AS
  own.try_element_at(items, CAST(nullif(place, 0) AS INTEGER));

pair(one, other) AS
  own.named_struct('one', one, 'other', other);

greatest(values...) AS
  own.greatest(values);

greatest(value) AS
  value;

least(values...) AS
  own.least(values);

least(value) AS
  value;

divide(dividend, divisor) AS
  dividend div divisor;

bitwise_and(one, other) AS
  one & other;

bitwise_or(one, other) AS
  one | other;

xor(one, other) AS
  one ^ other;

shift_right(value, bits) AS
  own.shiftright(value, bits);

-- Spark's own give a bigint, which cannot hold every float.
ceil(value) AS
  CASE WHEN abs(value) < 1e16 THEN CAST(own.ceil(value) AS DOUBLE) ELSE value END;

floor(value) AS
  CASE WHEN abs(value) < 1e16 THEN CAST(own.floor(value) AS DOUBLE) ELSE value END;

lineage.round_half_even(value) AS
  own.rint(value);

-- Spark's cast reads what PostgreSQL's does.
lineage.integer_syntax(value) AS
  value;

printf(pattern, value) AS
  CASE WHEN value IS NOT NULL THEN own.format_string(pattern, value) END;

-- Spark would make two letters of some, as SS of ß, and would write a final sigma.
upper(value) AS
  CASE WHEN length(own.upper(value)) = length(value) THEN own.upper(value)
       ELSE list_join(list_transform(regexp_extract_all(value, '(?s).'),
         lambda letter: if(length(own.upper(letter)) = 1, own.upper(letter), letter)), '') END;

lower(value) AS
  own.lower(translate(value, 'İΣ', 'iσ'));

strpos(value, wanted) AS
  own.instr(value, wanted);

starts_with(value, start) AS
  own.startswith(value, start);

strlen(value) AS
  own.octet_length(value);

replace(value, old, new) AS
  own.replace(value, old, new);

trim(value, characters) AS
  own.btrim(value, characters);

ltrim(value, characters) AS
  own.ltrim(characters, value);

rtrim(value, characters) AS
  own.rtrim(characters, value);

character(code) AS
  own.decode(unhex(lpad(hex(code), 8, '0')), 'UTF-32');

string_split(value, separator) AS
  own.split(value, '\Q' || replace(separator, '\E', '\E\\E\Q') || '\E');

split_at_matches(value, pattern) AS
  own.split(value, pattern);

encode(value) AS
  CAST(value AS BLOB);

sha256(bytes) AS
  own.sha2(bytes, 256);

-- The last eight bytes of the MD5, from the last one back, as on DuckDB.
lineage.hll_hash(value) AS
  own.shiftrightunsigned(CAST(own.conv(
    own.regexp_replace(md5(value), '.{16}(..)(..)(..)(..)(..)(..)(..)(..)', '$8$7$6$5$4$3$2$1'), 16, -10) AS BIGINT), 1);

day_number(day) AS
  own.unix_date(day);

add_days(day, count) AS
  own.date_add(day, count);

add_months(moment, count) AS
  own.timestampadd(MONTH, count, moment);

last_day(moment) AS
  own.last_day(CAST(moment AS DATE));

start_of(unit, day) AS
  own.trunc(day, unit);

week(moment) AS
  own.weekofyear(moment);

isodow(moment) AS
  own.weekday(moment) + 1;

isoyear(moment) AS
  own.date_part('YEAROFWEEK', moment);

microsecond(moment) AS
  CAST(own.date_part('SECOND', moment) * 1000000 AS BIGINT);

monthname(moment) AS
  own.date_format(CAST(moment AS DATE), 'MMMM');

dayname(moment) AS
  own.date_format(CAST(moment AS DATE), 'EEEE');

make_timestamp(units) AS
  own.timestampadd(MICROSECOND, units, CAST('1970-01-01' AS TIMESTAMP));

make_timestamptz(units) AS
  own.timestamp_micros(units);

utc_instant(moment) AS
  make_timestamptz(epoch_us(moment));

add_seconds(moment, count) AS
  own.timestampadd(SECOND, count, moment);

seconds_between(earlier, later) AS
  (epoch_us(later) - epoch_us(earlier)) div 1000000;

change_zone(moment, old, new) AS
  own.convert_timezone(old, new, moment);

lineage.in_utc(instant) AS
  make_timestamp(own.unix_micros(instant));

lineage.json_escaped(value) AS
  CASE WHEN value IS NOT NULL THEN own.to_json(own.try_variant_get(own.to_variant_object([CAST(value AS VARCHAR)]), '$[0]')) END;

lineage.json_unescaped(document) AS
  own.from_json('[' || document || ']', 'array<string>')[1];

-- The parser ignores what follows a value, so something is made to follow it.
json_valid(value) AS
  own.from_json('[' || value || ',"lineage: the end"]', 'array<string>',
    own.map('allowSingleQuotes', 'false', 'allowNonNumericNumbers', 'false'))[2] = 'lineage: the end';
