-- Finishes the changes to garden, garden_10, garden_8 and garden_as_printed on DuckDB. It is one transaction, even in a
-- shell that carries on after an error: each check that passes leaves a row, and the last one counts them. COMMIT
-- reports success either way.
BEGIN;
CREATE OR REPLACE TEMP TABLE temp.unjoin_checks (problem TEXT);

-- The schema must be one that this was written for.
INSERT INTO temp.unjoin_checks SELECT CASE WHEN problem IS NOT NULL THEN error('unjoin: ' || problem) END FROM (
WITH facts (fact, side) AS (SELECT * FROM (VALUES ('column garden_as_printed.location VARCHAR NOT NULL', 1),
      ('column garden_as_printed.plant VARCHAR NOT NULL', 1), ('column garden_as_printed.colour VARCHAR NOT NULL', 1),
      ('column garden_as_printed.scent VARCHAR NOT NULL', 1)) AS planned
  UNION SELECT concat_ws(' ', 'column', table_name || '.' || column_name, data_type, if(is_nullable, NULL, 'NOT NULL'),
      if(column_default <> 'NULL', 'with a default', NULL)), 4 FROM duckdb_columns() WHERE database_name =
    current_database() AND (schema_name || '.' || table_name IN ('main.garden_as_printed'))
  UNION SELECT 'index ' || index_name, 2 FROM duckdb_indexes() WHERE database_name = current_database()
    AND (schema_name || '.' || table_name IN (''))
  UNION SELECT 'trigger ' || trigger_name, 2 FROM query(CASE WHEN version() LIKE 'v1.%' THEN
      'SELECT *, view_name AS trigger_name, view_name AS table_name FROM duckdb_views() LIMIT 0' ELSE
      'FROM duckdb_triggers()' END) WHERE database_name = current_database() AND (schema_name || '.' || table_name IN
      (''))
  UNION SELECT 'comment in ' || table_name || ' := ' || comment, 2 FROM duckdb_tables() WHERE database_name =
    current_database() AND (comment NOT NULL AND schema_name || '.' || table_name IN (''))
  UNION SELECT 'comment in ' || table_name || ' := ' || comment, 2 FROM duckdb_columns() WHERE database_name =
    current_database() AND (comment NOT NULL AND schema_name || '.' || table_name IN ('')))
SELECT 'the database ' || string_agg(CASE sides WHEN 1 THEN 'lacks the planned ' WHEN 2 THEN 'has an unplanned '
    ELSE 'has a different ' END || fact, ', and ') || '; undo that, or revert and plan again' FROM
  (SELECT split_part(fact, ' := ', 1) AS fact, sum(DISTINCT sides) AS sides FROM (SELECT min(fact) AS fact,
      sum(DISTINCT side) AS sides FROM facts GROUP BY translate(fact, ' ";' || chr(9) || chr(10) || chr(13), '')) AS f
  WHERE sides IN (1, 2) GROUP BY 1) AS f) AS found (problem);
DROP TABLE unjoin_applied_c1ae47;

-- Every object must now be there.
INSERT INTO temp.unjoin_checks SELECT CASE WHEN problem IS NOT NULL THEN error('unjoin: ' || problem) END FROM (
WITH facts (fact, side) AS (SELECT * FROM (VALUES ('', 4)) AS planned
  UNION SELECT 'index ' || index_name, 2 FROM duckdb_indexes() WHERE database_name = current_database()
    AND (schema_name || '.' || table_name IN (''))
  UNION SELECT 'trigger ' || trigger_name, 2 FROM query(CASE WHEN version() LIKE 'v1.%' THEN
      'SELECT *, view_name AS trigger_name, view_name AS table_name FROM duckdb_views() LIMIT 0' ELSE
      'FROM duckdb_triggers()' END) WHERE database_name = current_database() AND (schema_name || '.' || table_name IN
      (''))
  UNION SELECT 'table ' || table_name, 2 FROM duckdb_tables() WHERE database_name = current_database()
    AND (schema_name || '.' || table_name IN ('main.unjoin_applied_c1ae47'))
  UNION SELECT 'view ' || view_name, 2 FROM duckdb_views() WHERE database_name = current_database()
    AND (schema_name || '.' || view_name IN ('main.unjoin_applied_c1ae47')))
SELECT 'the database ' || string_agg(CASE sides WHEN 1 THEN 'lacks the planned ' WHEN 2 THEN 'has an unplanned '
    ELSE 'has a different ' END || fact, ', and ') || '; see the error above' FROM (SELECT split_part(fact, ' := ',
      1) AS fact, sum(DISTINCT sides) AS sides FROM (SELECT min(fact) AS fact, sum(DISTINCT side) AS sides FROM facts
    GROUP BY translate(fact, ' ";' || chr(9) || chr(10) || chr(13), '')) AS f WHERE sides IN (1, 2) GROUP BY 1) AS f) AS found (problem);

-- Every check must have passed. [for shells]
INSERT INTO temp.unjoin_checks SELECT CASE WHEN problem IS NOT NULL THEN error('unjoin: ' || problem) END FROM (
SELECT CASE WHEN count(*) <> 2 THEN 'a step failed, so all is rolled back' END FROM temp.unjoin_checks) AS found (problem);
DROP TABLE temp.unjoin_checks;
COMMIT;
