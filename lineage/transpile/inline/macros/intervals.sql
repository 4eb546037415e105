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
