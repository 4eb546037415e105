-- The usual spellings, with PostgreSQL's default order of month, day and year.
parse_date(value) AS
  CASE WHEN length(value) = 10 AND CAST(TRY_CAST(value AS DATE) AS VARCHAR) = value
       THEN CAST(value AS DATE)
       WHEN regexp_full_match(value,
         '\s*([1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])-\d\d?-\d\d?([ T]([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)? ?(Z|UTC|[-+](0\d|1[0-5])(:?[0-5]\d)?)?)?\s*')
       THEN CAST(regexp_extract(value, '[\d-]+') AS DATE)
       WHEN lower(value) IN ('infinity', '-infinity', 'epoch') THEN CAST(value AS DATE)
       ELSE coalesce(
         CASE WHEN regexp_full_match(value, '\s*([1-9]\d{7}|[1-9]\d{3}\D.*|.*\D[1-9]\d{3})\s*')
              THEN CAST(try_strptime(trim(value), ['%Y/%m/%d', '%Y.%m.%d', '%m/%d/%Y', '%m-%d-%Y',
                '%d-%b-%Y', '%d %b %Y', '%d %B %Y', '%d%b%Y', '%b %d %Y', '%b %d, %Y', '%B %d %Y', '%B %d, %Y']) AS DATE) END,
         CASE WHEN regexp_full_match(value, '\s*[1-9]\d{7}\s*')
              THEN CAST(try_strptime(trim(value), '%Y%m%d') AS DATE) END,
         error('cannot read as a date: "' || value || '"')) END;

parse_time(value) AS
  CASE WHEN regexp_full_match(value, '\s*\d\d?:\d\d(:\d\d(\.\d{1,6})?)?\s*') THEN CAST(value AS TIME)
       ELSE error('cannot read as a time: "' || value || '"') END;

-- A zone in the text is ignored, and a seventh decimal place rounds as a float does.
parse_any_timestamp(value) AS
  invoke(lambda part:
    CASE WHEN part.clock = '' OR value IS NULL THEN CAST(lineage.parse_date(value) AS TIMESTAMP)
         ELSE lineage.parse_date(part.day) + CAST(part.clock AS TIME)
           + to_microseconds(CAST(lineage.round_half_even(CAST('0' || regexp_extract(part.clock, '\.\d+') AS DOUBLE) * 1e6)
             - CAST(rpad(regexp_extract(part.clock, '\.(\d+)', 1), 6, '0') AS INTEGER) AS INTEGER))
           + to_hours(CASE WHEN part.half = '' THEN 0
             ELSE lineage.clock_hour(hour(CAST(part.clock AS TIME))) - hour(CAST(part.clock AS TIME))
               + 12 * CAST(lower(part.half) = 'pm' AS INTEGER) END) END,
    regexp_extract(value,
      '^([^:]*?\d[^:]*?)[ T](\d\d?:\d\d(?::\d\d(?:\.\d+)?)?) ?(?:([AaPp][Mm])|Z|UTC|[-+](?:0\d|1[0-5])(?::?[0-5]\d)?)?\s*$',
      ['day', 'clock', 'half']));

parse_timestamp(value) AS
  CASE WHEN regexp_full_match(value, '[1-9]\d{3}-\d\d-\d\d[ T]\d\d:\d\d:[0-5]\d(\.\d{1,6})?')
       THEN CAST(value AS TIMESTAMP) ELSE lineage.parse_any_timestamp(value) END;

parse_timestamptz(value) AS
  invoke(lambda moment, zone:
    CASE WHEN zone.whole = '' AND lower(value) <> 'epoch' THEN CAST(moment AS TIMESTAMPTZ)
         ELSE timezone('UTC', moment - to_minutes(CAST(zone.sign || '1' AS INTEGER)
           * (60 * CAST('0' || zone.hours AS INTEGER) + CAST('0' || zone.minutes AS INTEGER)))) END,
    lineage.parse_timestamp(value),
    regexp_extract(value, ':[\d.]+ ?(Z|UTC|([-+])(\d\d):?(\d\d)?)\s*$', ['whole', 'sign', 'hours', 'minutes']));

-- Whole numbers of units, then perhaps a time of day.
parse_interval(value) AS
  CASE WHEN regexp_matches(value, '(?i)\d ?y.*\d ?y|mon.*mon|week.*week|\d ?d.*\d ?d|\d ?h.*(\d ?h|:)|min.*(min|:)|\d ?sec.*(\d ?sec|:)|milli.*(milli|:)|micro.*(micro|:)')
       THEN error('a unit comes twice in the interval "' || value || '"')
       WHEN regexp_full_match(value,
         '(?i)\s*([-+]?\d+ ?((year|month|mon|week|day|hour|minute|min|second|sec|millisecond|microsecond)s?|[ydh])(\s+|$))*([-+]?\d+:[0-5]\d(:[0-5]\d(\.\d{1,6})?)?)?\s*')
         OR regexp_full_match(value, '(?i)\s*-?\d+\.\d{1,3} ?(day|hour|minute|second)s?\s*')
       THEN CAST(replace(trim(value), '+', '') AS INTERVAL)
       WHEN regexp_full_match(value, '\s*-?\d+(\.\d{1,6})?\s*')
       THEN to_microseconds(CAST(CAST(value AS DECIMAL(18, 6)) * 1000000 AS BIGINT))
       ELSE error('cannot read as an interval: "' || value || '"') END;

mismatch(value, pattern) AS
  CAST(error('"' || value || '" does not follow the pattern ' || pattern) AS TIMESTAMP);

common_era(year) AS
  CASE WHEN year = 0 THEN error('there is no year 0') WHEN year < 0 THEN year + 1 ELSE year END;

moment_text(moment) AS
  invoke(lambda written:
    CASE WHEN contains(written, '(') THEN replace(written, ' (BC)', '') || ' BC' ELSE written END,
    CAST(moment AS VARCHAR));

instant_text(moment) AS
  lineage.moment_text(moment);

clock_hour(hour) AS
  CASE WHEN hour BETWEEN 1 AND 12 THEN hour % 12
       ELSE error('hour ' || CAST(hour AS VARCHAR) || ' is invalid for the 12-hour clock') END;

assemble_timestamp(year, month, day, hour, minute, second, afternoon, microsecond) AS
  CASE WHEN hour > 23 OR second > 59 THEN error('time of day out of range')
       ELSE make_timestamp(lineage.common_era(year), month, day, hour + afternoon, minute, second + microsecond / 1e6) END;

-- Microseconds since 1970. PostgreSQL rounds away from the year 2000.
rounded_moment(moment, unit) AS
  946684800000000 + CAST(sign(moment - 946684800000000) AS BIGINT)
    * (divide(abs(moment - 946684800000000) + divide(unit, 2), unit) * unit);

-- The order of the steps matters when one of them crosses a change of the clocks.
later(moment, span) AS
  moment + to_months(lineage.interval_months(span)) + to_days(day(span))
    + to_microseconds(lineage.interval_clock(span));

-- PostgreSQL's calendar is shorter than DuckDB's.
valid_date(day) AS
  CASE WHEN day NOT BETWEEN DATE '4714-11-24 (BC)' AND DATE '5874897-12-31' AND isfinite(day)
       THEN error('date out of range') ELSE day END;

valid_moment(moment) AS
  CASE WHEN moment < TIMESTAMP '4714-11-24 (BC) 00:00:00' AND isfinite(moment)
       THEN error('timestamp out of range') ELSE moment END;

of_our_era(moment) AS
  CASE WHEN isinf(moment) OR moment < DATE '0001-01-01'
       THEN error(CAST(moment AS VARCHAR) || ' is out of range for taking its year on DuckDB') ELSE moment END;

if_finite(moment) AS
  CASE WHEN isfinite(moment) THEN moment END;

days_between(one, other) AS
  CASE WHEN isfinite(one) AND isfinite(other) THEN CAST(one - other AS INTEGER)
       WHEN one IS NOT NULL AND other IS NOT NULL THEN error('cannot subtract infinite dates') END;

valid_instant(moment) AS
  CASE WHEN epoch_us(moment) < -210866803200000000 THEN error('timestamp out of range') ELSE moment END;

month_number(name) AS
  divide(strpos('jan feb mar apr may jun jul aug sep oct nov dec', lower(left(name, 3))) + 3, 4);
