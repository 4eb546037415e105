lineage.json_kind(document) AS
  CASE regexp_extract(document, '\S') WHEN '{' THEN 'object' WHEN '[' THEN 'array' WHEN '"' THEN 'string'
       WHEN 't' THEN 'boolean' WHEN 'f' THEN 'boolean' WHEN 'n' THEN 'null'
       ELSE CASE WHEN document IS NOT NULL THEN 'number' END END;

json_type(document) AS
  own.upper(lineage.json_kind(document));

lineage.json_member(document, name) AS
  CASE WHEN regexp_matches(document, '^\s*\{') THEN json_field(document, name) END;

lineage.json_element(document, place) AS
  CASE WHEN regexp_matches(document, '^\s*\[')
       THEN lineage.json_elements(document)[CASE WHEN place < 0 THEN place ELSE place + 1 END] END;

lineage.json_child(document, step) AS
  CASE WHEN regexp_matches(document, '^\s*\{') THEN json_field(document, step)
       WHEN regexp_full_match(step, '-?\d{1,9}') THEN lineage.json_element(document, CAST(step AS INTEGER)) END;

lineage.json_path(document, steps) AS
  own.reduce(steps, document, lambda found, step: lineage.json_child(found, step), lambda found: found);

lineage.json_text(document) AS
  CASE WHEN regexp_matches(document, '^\s*[[{]')
       THEN error('cannot give the text of a JSON object or array; take it with -> and not ->>')
       WHEN regexp_matches(document, '^\s*"') THEN json_unquoted(document)
       ELSE nullif(lineage.bare(document), 'null') END;

lineage.json_has(document, name) AS
  CASE WHEN name IS NULL THEN NULL
       WHEN regexp_matches(document, '^\s*\{') THEN json_field(document, name) IS NOT NULL
       WHEN regexp_matches(document, '^\s*\[') THEN list_contains(lineage.json_elements(document), json_string(name))
       ELSE lineage.bare(document) = json_string(name) END;

lineage.json_syntax(value) AS
  CASE WHEN json_valid(value) THEN value ELSE error('invalid input syntax for JSON: ' || value) END;

lineage.json_float(value) AS
  CASE WHEN value LIKE '%N' OR value LIKE '%y' THEN json_string(value) ELSE value END;

lineage.json_moment(written) AS
  json_string(regexp_replace(replace(written, ' ', 'T'), '(:.*[-+]\d\d)$', '\1:00', 'g'));
