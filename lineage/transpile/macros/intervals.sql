-- An interval from its months, days and microseconds, and the way back.
span(months, days, clock) AS
  to_months(CAST(months AS INTEGER)) + to_days(CAST(days AS INTEGER)) + to_microseconds(CAST(clock AS BIGINT));

interval_months(span) AS
  year(span) * 12 + month(span);

interval_days(span) AS
  day(span);

interval_clock(span) AS
  hour(span) * 3600000000 + minute(span) * 60000000 + microsecond(span);

interval_epoch(span) AS
  invoke(lambda months:
    (divide(months, 12) * 31557600 + months % 12 * 2592000 + lineage.interval_days(span) * 86400) * 1000000
      + lineage.interval_clock(span),
    lineage.interval_months(span));

interval_sum(spans) AS
  lineage.span(
    list_sum(list_transform(spans, lambda span: lineage.interval_months(span))),
    list_sum(list_transform(spans, lambda span: lineage.interval_days(span))),
    list_sum(list_transform(spans, lambda span: lineage.interval_clock(span))));

-- What is left of a month becomes days, and what is left of a day becomes seconds.
scale_interval(span, factor, divisor) AS
  invoke(lambda months, days, clock:
    invoke(lambda spilt:
      invoke(lambda seconds:
        lineage.span(trunc(months), trunc(days) + trunc(spilt) + trunc(seconds / 86400),
          lineage.round_half_even(clock + (seconds - trunc(seconds / 86400) * 86400) * 1e6)),
        round((days - trunc(days) + spilt - trunc(spilt)) * 86400, 6)),
      round((months - trunc(months)) * 30, 6)),
    lineage.float_quotient(CAST(lineage.interval_months(span) AS DOUBLE) * factor, divisor),
    CAST(lineage.interval_days(span) AS DOUBLE) * factor / divisor,
    CAST(lineage.interval_clock(span) AS DOUBLE) * factor / divisor);

-- A positive part is signed when the part before it is negative.
interval_part(amount, unit, previous) AS
  CASE WHEN amount <> 0 THEN CASE WHEN amount > 0 AND previous < 0 THEN '+' ELSE '' END
    || CAST(amount AS VARCHAR) || ' ' || unit || CASE WHEN amount = 1 THEN '' ELSE 's' END END;

interval_text(span) AS
  invoke(lambda months, days, clock:
    CASE WHEN span IS NOT NULL THEN concat_ws(' ',
      lineage.interval_part(divide(months, 12), 'year', 0),
      lineage.interval_part(months % 12, 'mon', months),
      lineage.interval_part(days, 'day', months),
      CASE WHEN clock <> 0 OR (months = 0 AND days = 0)
           THEN CASE WHEN clock < 0 THEN '-' WHEN coalesce(nullif(days, 0), months) < 0 THEN '+' ELSE '' END
             || printf('%02d', divide(abs(clock), 3600000000))
             || substring(lineage.moment_text(make_timestamp(abs(clock) % 3600000000)), 14) END) END,
    lineage.interval_months(span), lineage.interval_days(span), lineage.interval_clock(span));
