-- Text for a column of this length. Only spaces may be cut off.
fitted(value, size) AS
  CASE WHEN length(value) <= size THEN value
       WHEN length(rtrim(value, ' ')) <= size THEN left(value, size)
       ELSE error('value too long for a length of ' || CAST(size AS VARCHAR) || ': "' || value || '"') END;

parse_boolean(value) AS
  invoke(lambda word:
    CASE WHEN word IN ('t', 'tr', 'tru', 'true', 'y', 'ye', 'yes', 'on', '1') THEN true
         WHEN word IN ('f', 'fa', 'fal', 'fals', 'false', 'n', 'no', 'of', 'off', '0') THEN false
         ELSE error('invalid input syntax for a boolean: "' || value || '"') END,
    lower(trim(value, ' ' || chr(9) || chr(10) || chr(13))));

parse_bytea(value) AS
  CASE WHEN strpos(value, '\') = 0 THEN encode(value)
       WHEN regexp_full_match(value, '\\x([[:xdigit:]]{2})*') THEN unhex(substring(value, 3))
       ELSE error('cannot read as bytea: "' || value || '"') END;

-- A start before the text uses up some of the length. DuckDB would count it from the end.
substr(value, start, size) AS
  CASE WHEN value IS NULL OR start IS NULL OR size IS NULL THEN NULL
       WHEN size < 0 THEN error('negative substring length not allowed')
       ELSE substring(value, greatest(start, 1), greatest(size + least(start - 1, 0), 0)) END;

splice(value, new, start, size) AS
  CASE WHEN value IS NULL OR new IS NULL OR size IS NULL OR start IS NULL THEN NULL
       WHEN start < 1 THEN error('negative substring length not allowed')
       ELSE left(value, start - 1) || new || substring(value, greatest(start + size, 1)) END;

split(value, separator) AS
  CASE WHEN value = '' THEN []
       WHEN separator IS NULL THEN regexp_extract_all(value, '(?s).')
       WHEN separator = '' AND value IS NOT NULL THEN [value]
       ELSE string_split(value, separator) END;

split_part(value, separator, number) AS
  CASE WHEN value IS NULL OR separator IS NULL OR number IS NULL THEN NULL
       WHEN number = 0 THEN error('field position must not be zero')
       ELSE coalesce(lineage.split(value, separator)[number], '') END;

initcap(value) AS
  lineage.join_texts(list_transform(
    regexp_extract_all(value, '(?s)[0-9' || lineage.class_alpha() || ']+|.'),
    lambda word: lineage.upper(substring(word, 1, 1)) || lower(substring(word, 2))), '');

-- DuckDB would write a capital ß.
upper(value) AS
  CASE WHEN contains(value, 'ß')
       THEN array_to_string(list_transform(string_split(value, 'ß'), lambda part: upper(part)), 'ß')
       ELSE upper(value) END;
