-- Finishes the changes to garden, garden_10, garden_8 and garden_as_printed on DuckDB. It is one transaction, even in a
-- shell that carries on after an error. COMMIT reports success either way.
BEGIN;
CREATE OR REPLACE TEMP TABLE temp.unjoin_checks (problem TEXT);
CREATE OR REPLACE TEMP VIEW temp.unjoin_objects AS SELECT *, schema_name || '.' || table_name AS owner FROM (
  SELECT 'table' AS kind, table_name AS name, * FROM duckdb_tables()
  UNION ALL BY NAME SELECT 'view' AS kind, view_name AS name, view_name AS table_name, * FROM duckdb_views()
  UNION ALL BY NAME SELECT 'index' AS kind, index_name AS name, * FROM duckdb_indexes()
  UNION ALL BY NAME SELECT 'trigger' AS kind, trigger_name AS name, * FROM query(
    if(version() LIKE 'v1.%', 'SELECT NULL::TEXT AS trigger_name LIMIT 0', 'FROM duckdb_triggers()'))
  UNION ALL BY NAME SELECT 'column' AS kind, concat_ws(' ', table_name || '.' || column_name, data_type,
    if(is_nullable, NULL, 'NOT NULL'), if(column_default <> 'NULL', 'with a default', NULL)) AS name, *
    FROM duckdb_columns()) WHERE database_name = current_database();

-- The schema must be one that this was written for.
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (WITH facts (fact, side) AS (SELECT * FROM (VALUES
    ('column garden_as_printed.location VARCHAR NOT NULL', 1), ('column garden_as_printed.plant VARCHAR NOT NULL', 1),
      ('column garden_as_printed.colour VARCHAR NOT NULL', 1), ('column garden_as_printed.scent VARCHAR NOT NULL', 1))
    AS planned
  UNION SELECT kind || ' ' || name, 4 FROM temp.unjoin_objects WHERE kind = 'column' AND owner IN
    ('main.garden_as_printed'))
SELECT 'the database ' || string_agg(CASE sides WHEN 1 THEN 'lacks the planned ' WHEN 2 THEN 'has an unplanned '
    ELSE 'has a different ' END || fact, ', and ') || '; undo that, or revert and plan again' FROM
  (SELECT split_part(fact, ' := ', 1) AS fact, sum(DISTINCT sides) AS sides FROM (SELECT min(fact) AS fact,
      sum(DISTINCT side) AS sides FROM facts GROUP BY translate(fact, ' ";' || chr(9) || chr(10) || chr(13), '')) AS f
  WHERE sides IN (1, 2) GROUP BY 1) AS f));
DROP TABLE unjoin_applied_c1ae47;

-- Every object must now be there.
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT if(list_sort(coalesce(list(DISTINCT kind || ' ' ||
        name), [])) = list_sort([]), NULL, 'a step failed; see the error above') FROM temp.unjoin_objects
    WHERE kind <> 'column' AND owner IN ('main.unjoin_applied_c1ae47')));

-- Each check that passed has left a row, and none may be missing. [for shells]
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (
  SELECT if(count(*) <> 2, 'a step failed, so all is rolled back', NULL) FROM temp.unjoin_checks));
DROP TABLE temp.unjoin_checks; DROP VIEW temp.unjoin_objects;
COMMIT;
