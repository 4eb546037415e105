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

lineage.parse_uuid(value) AS
  CASE WHEN regexp_full_match(value, '([[:xdigit:]]{4}-?){7}[[:xdigit:]]{4}')
       THEN regexp_replace(lower(replace(value, '-', '')), '(.{8})(.{4})(.{4})(.{4})', '\1-\2-\3-\4-')
       ELSE error('cannot read as a uuid: "' || value || '"') END;

split_part(value, separator, number) AS
  lineage.split_part(value, separator, number);

lineage.upper(value) AS
  upper(value);
