dayofweek(moment) AS
  isodow(moment) % 7;

epoch_us(moment) AS
  CAST(day_number(CAST(moment AS DATE)) AS BIGINT) * 86400000000
    + (hour(moment) * 60 + minute(moment)) * CAST(60000000 AS BIGINT) + microsecond(moment);

make_date(year, month, day) AS
  CAST(lpad(CAST(year AS VARCHAR), greatest(length(CAST(year AS VARCHAR)), 4), '0')
    || '-' || CAST(month AS VARCHAR) || '-' || CAST(day AS VARCHAR) AS DATE);

make_timestamp(year, month, day, hour, minute, second) AS
  CASE WHEN second + year + month + day + hour + minute IS NULL THEN NULL
       WHEN hour < 0 OR minute NOT BETWEEN 0 AND 59 OR second NOT BETWEEN 0 AND 60
         OR second / 60 + minute > (24 - hour) * 60
       THEN error('time of day out of range')
       ELSE make_timestamp(
         ((CAST(day_number(make_date(year, month, day)) AS BIGINT) * 24 + hour) * 60 + minute) * 60000000
           + CAST(lineage.round_half_even(second * 1e6) AS BIGINT)) END;

-- Only casts use it, and only for UTC.
timezone(zone, instant) AS
  lineage.in_utc(instant);

lineage.common_era(year) AS
  CASE WHEN year < 1 THEN error('a year before 1 is not supported') ELSE year END;

lineage.valid_date(day) AS
  CASE WHEN year(day) < 1 THEN error('a year before 1 is not supported') ELSE day END;

lineage.valid_moment(moment) AS
  lineage.valid_date(moment);

lineage.valid_instant(moment) AS
  lineage.valid_date(moment);

lineage.cut_to(moment, unit) AS
  invoke(lambda units: make_timestamp(units - lineage.modulo(units, unit)), epoch_us(moment));

lineage.local_time(instant) AS
  change_zone(lineage.in_utc(instant), 'UTC', own.current_timezone());

lineage.instant(moment) AS
  lineage.instant_in(moment, own.current_timezone());

-- A time that the clocks show twice is the later one to PostgreSQL, and the earlier to Java.
lineage.instant_in(moment, zone) AS
  lineage.later_reading(moment, zone, change_zone(moment, zone, 'UTC'));

lineage.later_reading(moment, zone, earlier) AS
  invoke(lambda later:
    utc_instant(CASE WHEN change_zone(later, 'UTC', zone) = moment THEN later ELSE earlier END),
    add_seconds(add_seconds(earlier, 86400),
      seconds_between(change_zone(add_seconds(earlier, 86400), 'UTC', zone), moment)));

make_timestamptz(units) AS
  utc_instant(make_timestamp(units));

lineage.moment_text(moment) AS
  regexp_replace(CAST(moment AS VARCHAR), '^\+|(\.\d*[1-9])0+$|\.0+$', '\1', 'g');

lineage.instant_text(instant) AS
  invoke(lambda local, utc:
    lineage.moment_text(local) || invoke(lambda seconds:
      CASE WHEN seconds < 0 THEN '-' ELSE '+' END
        || regexp_replace(CAST(make_timestamp(abs(seconds) * 1000000) AS VARCHAR), '^.* |(:00){0,2}(\.0+)?$', '', 'g'),
      divide(epoch_us(local) - epoch_us(utc), 1000000)),
    lineage.local_time(instant), lineage.in_utc(instant));

-- The usual spellings, with PostgreSQL's default order of month, day and year.
lineage.parse_date(value) AS
  CAST(CASE
    WHEN regexp_full_match(value,
      '\s*([1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])-\d\d?-\d\d?([ T]([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)? ?(Z|UTC|[-+]\d\d(:?\d\d)?)?)?\s*')
    THEN regexp_extract(value, '[\d-]+')
    WHEN regexp_full_match(value, '\s*[1-9]\d{3}(\d{4}|/\d\d?/\d\d?)\s*')
    THEN regexp_replace(value, '\s*(\d{4})/?(\d\d?)/?(\d\d?)\s*', '\1-\2-\3', 'g')
    WHEN regexp_full_match(value, '\s*(\d\d?/\d\d?/|\d\d?-\d\d?-)[1-9]\d{3}\s*')
    THEN regexp_replace(value, '\s*(\d+).(\d+).(\d+)\s*', '\3-\1-\2', 'g')
    ELSE error('cannot read as a date: "' || value || '"') END AS DATE);

-- A zone in the text is ignored, and a seventh decimal place rounds.
lineage.parse_timestamp(value) AS
  invoke(lambda clock:
    CASE WHEN clock = '' THEN CAST(lineage.parse_date(value) AS TIMESTAMP)
         ELSE make_timestamp(
           CAST(day_number(lineage.parse_date(regexp_extract(value, '^\s*[^ T]*'))) AS BIGINT) * 86400000000
             + lineage.clock_units(clock)) END,
    regexp_extract(value,
      '^\s*[^ T]+[ T]((?:[01]?\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?) ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?)?\s*$', 1));

lineage.clock_units(clock) AS
  (CAST(regexp_extract(clock, '\d+') AS BIGINT) * 60 + CAST(regexp_extract(clock, ':(\d+)', 1) AS BIGINT)) * 60000000
    + CAST(CAST(CAST('0' || regexp_extract(clock, ':.*:(.*)', 1) AS DECIMAL(8, 6)) * 1000000 AS DECIMAL(9, 0)) AS BIGINT);

lineage.parse_timestamptz(value) AS
  invoke(lambda moment, zone:
    CASE WHEN zone = '' THEN lineage.instant(moment)
         ELSE make_timestamptz(epoch_us(moment) - CAST(regexp_extract(zone, '-') || '60000000' AS BIGINT)
           * (60 * CAST('0' || regexp_extract(zone, '\d\d') AS BIGINT)
             + CAST('0' || regexp_extract(zone, '\d\d:?(\d\d)', 1) AS BIGINT))) END,
    lineage.parse_timestamp(value),
    regexp_extract(value, ':[\d.]+ ?(Z|UTC|[-+]\d\d(?::?\d\d)?)\s*$', 1));

-- An interval is an array of its months, days and microseconds.
lineage.span(months, days, clock) AS
  CASE WHEN months IS NOT NULL AND days IS NOT NULL AND clock IS NOT NULL
       THEN [CAST(months AS BIGINT), CAST(days AS BIGINT), CAST(clock AS BIGINT)] END;

lineage.interval_months(span) AS
  span[1];

lineage.interval_days(span) AS
  span[2];

lineage.interval_clock(span) AS
  span[3];

lineage.interval_sum(spans) AS
  own.reduce(lineage.present(spans), CASE WHEN list_count(spans) > 0 THEN lineage.span(0, 0, 0) END,
    lambda total, span: own.zip_with(total, span, lambda one, other: one + other), lambda total: total);

lineage.opposite(span) AS
  list_transform(span, lambda part: -part);

lineage.interval_key(span) AS
  (span[1] * 30 + span[2]) * 86400000000 + span[3];

lineage.after(moment, span) AS
  make_timestamp(epoch_us(add_months(moment, span[1])) + span[2] * 86400000000 + span[3]);

-- Months and days follow the calendar, one after the other; the rest is time that passes.
lineage.later(instant, span) AS
  make_timestamptz(span[3] + epoch_us(lineage.in_utc(
    own.reduce([[span[1], 0, 0], [0, span[2], 0]], instant,
      lambda reached, step: CASE WHEN step[1] = 0 AND step[2] = 0 THEN reached
        ELSE lineage.instant(lineage.after(lineage.local_time(reached), step)) END,
      lambda reached: reached))));

lineage.elapsed(later, earlier) AS
  invoke(lambda units: lineage.span(0, divide(units, 86400000000), units % 86400000000),
    epoch_us(later) - epoch_us(earlier));

lineage.age(one, other) AS
  CASE WHEN one < other THEN lineage.opposite(lineage.age_since(other, one))
       ELSE lineage.age_since(one, other) END;

-- A borrowed month has the days of the earlier moment's month.
lineage.age_since(later, earlier) AS
  invoke(lambda months, rest:
    invoke(lambda units:
      lineage.span(months - CAST(rest < 0 AS INTEGER), divide(units, 86400000000), units % 86400000000),
      rest + CAST(rest < 0 AS INTEGER) * day(last_day(earlier)) * 86400000000),
    (year(later) - year(earlier)) * 12 + month(later) - month(earlier),
    (day(later) - day(earlier)) * 86400000000
      + lineage.modulo(epoch_us(later), 86400000000) - lineage.modulo(epoch_us(earlier), 86400000000));

lineage.amount(found) AS
  CAST(CASE WHEN found = '' THEN '0' ELSE found END AS BIGINT);

-- Whole numbers of units from the largest down, then perhaps a time of day.
lineage.parse_interval(value) AS
  CASE WHEN regexp_full_match(value,
         '(?i)\s*([-+]?\d+ ?years?\s*)?([-+]?\d+ ?mon(th)?s?\s*)?([-+]?\d+ ?weeks?\s*)?([-+]?\d+ ?days?\s*)?(([-+]?\d+ ?hours?\s*)?([-+]?\d+ ?min(ute)?s?\s*)?([-+]?\d+ ?sec(ond)?s?)?|[-+]?\d+:[0-5]\d(:[0-5]\d(\.\d{1,6})?)?)\s*')
         AND regexp_matches(value, '\d')
       THEN lineage.span(
         12 * lineage.amount(regexp_extract(value, '(?i)(-?\d+) ?y', 1)) + lineage.amount(regexp_extract(value, '(?i)(-?\d+) ?mo', 1)),
         7 * lineage.amount(regexp_extract(value, '(?i)(-?\d+) ?w', 1)) + lineage.amount(regexp_extract(value, '(?i)(-?\d+) ?d', 1)),
         CASE WHEN strpos(value, ':') > 0
              THEN if(regexp_matches(value, '-\d+:'), -1, 1) * lineage.clock_units(regexp_extract(value, '\d+:[\d:.]+'))
              ELSE 1000000 * (3600 * lineage.amount(regexp_extract(value, '(?i)(-?\d+) ?h', 1))
                + 60 * lineage.amount(regexp_extract(value, '(?i)(-?\d+) ?mi', 1))
                + lineage.amount(regexp_extract(value, '(?i)(-?\d+) ?s', 1))) END)
       ELSE error('cannot read as an interval: "' || value || '"') END;

-- PostgreSQL adds the step again and again, so a short month moves all the later days.
lineage.stepped(start, stop, step, next) AS
  CASE WHEN start IS NULL OR stop IS NULL OR step IS NULL THEN NULL
       WHEN lineage.interval_key(step) = 0 THEN error('step size cannot equal zero')
       ELSE list_filter(next, lambda reached:
         CASE WHEN lineage.interval_key(step) > 0 THEN reached <= stop ELSE reached >= stop END) END;

lineage.most_steps(start, stop, step) AS
  lineage.indexes(CAST(1 + 1.1e0 * (epoch_us(stop) - epoch_us(start)) / lineage.interval_key(step) AS INTEGER));

lineage.moments(start, stop, step) AS
  lineage.stepped(start, stop, step, own.reduce(lineage.most_steps(start, stop, step), [start],
    lambda reached, place: list_append(reached, lineage.after(reached[-1], step)), lambda reached: reached));

lineage.instants(start, stop, step) AS
  lineage.stepped(start, stop, step,
    own.reduce(lineage.most_steps(lineage.in_utc(start), lineage.in_utc(stop), step), [start],
      lambda reached, place: list_append(reached, lineage.later(reached[-1], step)), lambda reached: reached));
