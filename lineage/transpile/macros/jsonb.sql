-- A jsonb is held as it was written, and is brought into PostgreSQL's form where that shows.

jsonb_digits(number) AS
  regexp_replace(number, '[eE].*|[-.]', '', 'g');

-- How many of those stand before the point.
jsonb_point(number) AS
  CAST(length(regexp_extract(number, '\d+'))
    + CAST(coalesce(nullif(regexp_extract(number, '[eE]\+?(.*)', 1), ''), '0') AS INTEGER) AS INTEGER);

-- As a numeric: 1.50e1 is 15.0.
jsonb_number(number) AS
  CASE WHEN NOT regexp_matches(number, '[eE]|^-0') THEN number
       ELSE invoke(lambda digits, point:
         CASE WHEN point > 131072 OR length(digits) - point > 16383 THEN error('a JSON number overflows numeric')
              ELSE CASE WHEN regexp_matches(number, '^-[0.]*[1-9]') THEN '-' ELSE '' END
                || regexp_replace(
                  CASE WHEN point >= length(digits) THEN rpad(digits, point, '0')
                       WHEN point > 0 THEN left(digits, point) || '.' || substring(digits, point + 1)
                       ELSE '0.' || lpad(digits, CAST(length(digits) - point AS INTEGER), '0') END,
                  '^0+(\d)', '\1', 'g') END,
         lineage.jsonb_digits(number), lineage.jsonb_point(number)) END;

-- With jsonb_output in it, each ->> would take a quarter of a second to plan.
jsonb_text(value) AS
  CASE WHEN starts_with(value, '"') THEN lineage.json_unquoted(value)
       WHEN starts_with(value, '[') OR starts_with(value, '{')
       THEN error('cannot give the text of a JSON object or array with ->>; take it with -> and cast that to text')
       WHEN value IN ('true', 'false') THEN value
       ELSE lineage.jsonb_number(nullif(value, 'null')) END;

nine_digits(count) AS
  lpad(CAST(count AS VARCHAR), 9, '0');

-- The items in the order of their ranks, and of those with one rank only the last.
last_of_each(items, ranks) AS
  invoke(lambda sorted:
    list_transform(
      list_filter(range(1, len(sorted) + 1),
        lambda spot: left(sorted[spot], -9) IS DISTINCT FROM left(sorted[spot + 1], -9)),
      lambda kept: items[CAST(right(sorted[kept], 9) AS INTEGER)]),
    list_sort(list_transform(range(1, len(ranks) + 1), lambda place: ranks[place] || lineage.nine_digits(place)), 'ASC'));

-- Shorter keys come first.
jsonb_members(members) AS
  lineage.last_of_each(members, list_transform(members, lambda member:
    invoke(lambda name: lineage.nine_digits(strlen(name)) || name, lineage.json_name(lineage.jsonb_shown(member)))));

jsonb_distinct(documents) AS
  lineage.last_of_each(documents,
    list_transform(documents, lambda document: coalesce(lineage.jsonb_key(document), '~')));

-- SQL has no recursion here. So the text and the key are each made in rounds, from the inside out.
jsonb_tokens(document) AS
  regexp_extract_all(document, '"[^"\\]*(?:\\.[^"\\]*)*"|[-+.\w]+|\S');

jsonb_rounds(document) AS
  regexp_extract_all(document, '[[{]')[1:64];

-- The innermost arrays and objects, and what lies between them.
jsonb_runs(text) AS
  regexp_extract_all(text, '[[{][^][{}]*[]}]|[^][{}]+|.');

jsonb_finished(text) AS
  CASE WHEN regexp_matches(text, '^[[{]') THEN error('cannot read JSON that is more than 64 levels deep')
       ELSE text END;

-- JSON holds no control characters, so they can stand for punctuation that later rounds must not see.
jsonb_hidden(text) AS
  translate(text, '[]{},', chr(1) || chr(2) || chr(3) || chr(4) || chr(5));

jsonb_shown(text) AS
  translate(text, chr(1) || chr(2) || chr(3) || chr(4) || chr(5), '[]{},');

jsonb_output(document) AS
  lineage.jsonb_shown(lineage.jsonb_finished(list_reduce(
    list_prepend(
      lineage.json_joined(list_transform(lineage.jsonb_tokens(document), lambda token:
        CASE WHEN starts_with(token, '"') THEN lineage.jsonb_hidden(
               CASE WHEN contains(token, '\') THEN lineage.json_string(lineage.json_unquoted(token)) ELSE token END)
             WHEN token IN (':', ',') THEN token || ' '
             WHEN regexp_matches(token, '\d') THEN lineage.jsonb_number(token) ELSE token END)),
      lineage.jsonb_rounds(document)),
    lambda done, opening: lineage.json_joined(list_transform(lineage.jsonb_runs(done), lambda run:
      CASE WHEN regexp_matches(run, '^\[.') THEN lineage.jsonb_hidden(run)
           WHEN regexp_matches(run, '^\{.') THEN lineage.jsonb_hidden('{' || lineage.join_texts(
             lineage.jsonb_members(regexp_extract_all(run, '"[^{},]+')), ', ') || '}')
           ELSE run END)))));

-- Text that is equal, and sorts, as jsonb does: [], null, strings, numbers, booleans, arrays, objects.
jsonb_key(document) AS
  regexp_replace(lineage.jsonb_finished(list_reduce(
    list_prepend(
      lineage.json_joined(list_transform(lineage.jsonb_tokens(document), lambda token:
        CASE WHEN starts_with(token, '"') THEN '2' || hex(encode(lineage.json_unquoted(token))) || ' '
             WHEN regexp_matches(token, '^-[0.]*[1-9]')
             THEN '3' || translate(lineage.jsonb_magnitude(token), '0123456789 ', '9876543210~')
             WHEN regexp_matches(token, '^[0.]*[1-9]') THEN '5' || lineage.jsonb_magnitude(token)
             WHEN regexp_matches(token, '\d') THEN '4'
             ELSE CASE token WHEN 'null' THEN '1' WHEN 'false' THEN '6' WHEN 'true' THEN '7' ELSE token END END)),
      lineage.jsonb_rounds(document)),
    lambda done, opening: lineage.json_joined(list_transform(lineage.jsonb_runs(done), lambda run:
      CASE WHEN regexp_matches(run, '^\[.') THEN '8' || lineage.jsonb_counted(regexp_extract_all(run, '[^][,]+'))
           WHEN regexp_matches(run, '^\{.') THEN '9' || lineage.jsonb_counted(lineage.last_of_each(
             regexp_extract_all(run, '[^{},]+'),
             list_transform(regexp_extract_all(run, '[{,]\w+'),
               lambda name: lineage.nine_digits(length(name)) || substring(name, 2))))
           ELSE run END)))), '^80{9}$', '0', 'g');

jsonb_counted(parts) AS
  lineage.nine_digits(len(parts)) || lineage.json_joined(parts);

jsonb_magnitude(number) AS
  lineage.nine_digits(500000000 + lineage.jsonb_point(number) - length(regexp_extract(lineage.jsonb_digits(number), '^0*')))
    || trim(lineage.jsonb_digits(number), '0') || ' ';
