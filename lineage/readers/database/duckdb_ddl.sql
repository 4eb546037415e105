-- The schema, folder, name and DDL of each object. The catalog does not tell a macro's defaults.
WITH relations AS (
    SELECT database_name, schema_name, table_name AS name, 'TABLE' AS kind, sql, comment FROM duckdb_tables()
    UNION ALL
    SELECT database_name, schema_name, view_name, 'VIEW', sql, comment FROM duckdb_views()
), ours AS (
    SELECT count(*) > 0 AS is_ours FROM relations
    WHERE (database_name, schema_name, name) = (current_database(), 'lineage', 'format')
), parts AS (
    SELECT * EXCLUDE (sql), '' AS folder, 0 AS place, NULL AS part, rtrim(CASE WHEN is_ours
        THEN regexp_replace(sql, ', _file VARCHAR|, _record BIGINT', '', 'g') ELSE sql END, E';\n') AS ddl
    FROM relations, ours
    UNION ALL BY NAME
    SELECT database_name, schema_name, table_name AS name, '' AS folder, 1 AS place, rtrim(sql, ';') AS ddl
    FROM duckdb_indexes()
    UNION ALL BY NAME
    SELECT database_name, schema_name, table_name AS name, '' AS folder, 2 AS place,
        'COLUMN' AS kind, column_name AS part, comment
    FROM duckdb_columns(), ours WHERE database_name = current_database() AND comment <> ''
    AND NOT (is_ours AND column_name IN ('_file', '_record'))
    UNION ALL BY NAME
    SELECT database_name, schema_name, function_name AS name, 'routines' AS folder, 'MACRO' AS kind,
        any_value(comment) AS comment, string_agg(concat('(', array_to_string(list_transform(parameters,
            lambda p, i: concat('"', replace(p, '"', '""'), '"', ' ' || parameter_types[i])), ', '),
            ') AS ', if(function_type = 'macro', macro_definition, 'TABLE (' || macro_definition || ')')), E',\n') AS overloads
    FROM duckdb_functions(), ours
    WHERE database_name = current_database() AND NOT (is_ours AND function_name ^@ 'hll_') GROUP BY ALL
    UNION ALL BY NAME
    SELECT database_name, schema_name, type_name AS name, 'types' AS folder, labels
    FROM duckdb_types() WHERE labels IS NOT NULL
)
SELECT schema_name, folder, name, concat_ws(E';\n',
    CASE WHEN kind = 'VIEW' AND home <> '' THEN 'USE ' || rtrim(home, '.') END, ddl,
    'CREATE MACRO ' || path || overloads,
    'CREATE TYPE ' || path || ' AS ENUM (' || array_to_string(list_transform(labels,
        lambda label: '''' || replace(label, '''', '''''') || ''''), ', ') || ')',
    concat('COMMENT ON ', kind, ' ', path, '."' || replace(part, '"', '""') || '"', ' IS ''')
        || replace(nullif(comment, $1), '''', '''''') || '''') AS statements
FROM (
    SELECT *, if(schema_name = 'main', '', '"' || replace(schema_name, '"', '""') || '".') AS home,
        home || '"' || replace(name, '"', '""') || '"' AS path
    FROM parts
), ours
WHERE database_name = current_database() AND NOT (ours.is_ours AND schema_name = 'lineage')
-- A view looks in its own schema before `main`, so it must not meet those tables first.
ORDER BY folder DESC, schema_name = 'main', schema_name, name, place, statements
