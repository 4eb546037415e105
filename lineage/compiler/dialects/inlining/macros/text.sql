substring(value, start) AS
  own.substr(value, start);

substring(value, start, size) AS
  own.substr(value, start, size);

left(value, size) AS
  own.substr(value, 1, CASE WHEN size < 0 THEN length(value) + size ELSE size END);

right(value, size) AS
  own.substr(value, CASE WHEN size < 0 THEN 1 - size WHEN size > length(value) THEN 1
    ELSE length(value) - size + 1 END);

lpad(value, size, fill) AS
  own.lpad(value, CASE WHEN size < 0 THEN 0 ELSE size END, fill);

rpad(value, size, fill) AS
  own.rpad(value, CASE WHEN size < 0 THEN 0 ELSE size END, fill);

reverse(value) AS
  own.reverse(value);

concat(texts...) AS
  own.concat_ws('', texts);

concat_ws(texts...) AS
  own.concat_ws(texts);

chr(code) AS
  own.chr(code);

lineage.bare(value) AS
  regexp_replace(value, '^\s+|\s+$', '', 'g');

lineage.split(value, separator) AS
  CASE WHEN value = '' THEN []
       WHEN separator IS NULL THEN regexp_extract_all(value, '(?s).')
       WHEN separator = '' AND value IS NOT NULL THEN [value]
       ELSE string_split(value, separator) END;

lineage.initcap(value) AS
  list_join(list_transform(regexp_extract_all(value, '[\p{L}\p{N}]+|[^\p{L}\p{N}]+'),
    lambda word: upper(substring(word, 1, 1)) || lower(substring(word, 2))), '');

lineage.parse_bytea(value) AS
  CASE WHEN strpos(value, '\') = 0 THEN encode(value)
       WHEN regexp_full_match(value, '\\x([[:xdigit:]]{2})*') THEN unhex(substring(value, 3))
       ELSE error('cannot read as bytea: "' || value || '"') END;

lineage.parse_uuid(value) AS
  CASE WHEN regexp_full_match(value, '([[:xdigit:]]{4}-?){7}[[:xdigit:]]{4}')
       THEN regexp_replace(lower(replace(value, '-', '')), '(.{8})(.{4})(.{4})(.{4})', '\1-\2-\3-\4-')
       ELSE error('cannot read as a uuid: "' || value || '"') END;

lineage.parse_array(value) AS
  CASE WHEN regexp_full_match(value,
         '(?s)\s*\{(\s*|\s*("([^"\\]|\\.)*"\s*|[^{}",\\\s][^{}",\\]*)(,\s*("([^"\\]|\\.)*"\s*|[^{}",\\\s][^{}",\\]*))*)\}\s*')
       THEN list_transform(
         regexp_extract_all(value, '(?s)"(?:[^"\\]|\\.)*"|[^{}",\s](?:[^{}",]*[^{}",\s])?'),
         lambda item:
           CASE WHEN item LIKE '"%' THEN regexp_replace(item, '(?s)^"|"$|\\(.)', '\1', 'g')
                WHEN lower(item) <> 'null' THEN item END)
       ELSE error('cannot read as an array of one dimension: "' || value || '"') END;

split_part(value, separator, number) AS
  lineage.split_part(value, separator, number);
