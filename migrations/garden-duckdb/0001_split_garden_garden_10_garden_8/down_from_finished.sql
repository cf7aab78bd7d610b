-- Does what both parts of down.sql do to garden, garden_10, garden_8 and garden_as_printed on DuckDB, with less work.
-- It is one transaction, even in a shell that carries on after an error. COMMIT reports success either way.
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
    ('view garden', 4), ('view garden_10', 4), ('view garden_8', 4),
      ('column garden_as_printed.location VARCHAR NOT NULL', 1), ('column garden_as_printed.plant VARCHAR NOT NULL',
        1), ('column garden_as_printed.colour VARCHAR NOT NULL', 1),
      ('column garden_as_printed.scent VARCHAR NOT NULL', 1), ('column plant_colour_scent.plant VARCHAR NOT NULL', 1),
      ('column plant_colour_scent.colour VARCHAR NOT NULL', 1), ('column plant_colour_scent.scent VARCHAR NOT NULL',
        1), ('column plant_location.plant VARCHAR NOT NULL', 1), ('column plant_location.location VARCHAR NOT NULL',
        1), ('column plant_colour.plant VARCHAR NOT NULL', 1), ('column plant_colour.colour VARCHAR NOT NULL', 1),
      ('column garden_10_plant_location.plant VARCHAR NOT NULL', 1),
      ('column garden_10_plant_location.location VARCHAR NOT NULL', 1),
      ('column garden_8_plant_colour.plant VARCHAR NOT NULL', 1),
      ('column garden_8_plant_colour.colour VARCHAR NOT NULL', 1),
      ('column garden_8_plant_location.plant VARCHAR NOT NULL', 1),
      ('column garden_8_plant_location.location VARCHAR NOT NULL', 1)) AS planned
  UNION SELECT kind || ' ' || name, 2 FROM temp.unjoin_objects WHERE kind IN ('index', 'trigger', 'column')
    AND owner IN ('main.garden_as_printed', 'main.plant_colour_scent', 'main.plant_location', 'main.plant_colour',
      'main.garden_10_plant_location', 'main.garden_8_plant_colour', 'main.garden_8_plant_location')
    OR kind IN ('trigger', 'view') AND regexp_matches(sql,
      '(?i)(FROM|JOIN|INTO|UPDATE|,) (\S+\.)?"?(plant_colour_scent|plant_location|plant_colour|garden_10_plant_location|garden_8_plant_colour|garden_8_plant_location)\W')
  UNION SELECT 'comment in ' || table_name || ' := ' || comment, 2 FROM temp.unjoin_objects WHERE kind IN ('table',
      'column') AND owner IN ('main.garden_as_printed', 'main.plant_colour_scent', 'main.plant_location',
      'main.plant_colour', 'main.garden_10_plant_location', 'main.garden_8_plant_colour',
      'main.garden_8_plant_location') AND comment NOT NULL)
SELECT 'the database ' || string_agg(CASE sides WHEN 1 THEN 'lacks the planned ' WHEN 2 THEN 'has an unplanned '
    ELSE 'has a different ' END || fact, ', and ') || '; undo those changes first' FROM (SELECT split_part(fact,
      ' := ', 1) AS fact, sum(DISTINCT sides) AS sides FROM (SELECT min(fact) AS fact, sum(DISTINCT side) AS sides
    FROM facts GROUP BY translate(fact, ' ";' || chr(9) || chr(10) || chr(13), '')) AS f WHERE sides IN (1, 2)
  GROUP BY 1) AS f));

-- garden has no place for an unused row of plant_colour_scent. [not with --drop-unused]
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT
      max('plant_colour_scent has rows that are in no row of garden, and reverting would lose them; use or delete them, or revert with --drop-unused')
    FROM (SELECT 1 FROM plant_colour_scent WHERE NOT EXISTS(SELECT 1 FROM plant_location WHERE plant =
        plant_colour_scent.plant))));

-- garden has no place for an unused row of plant_location. [not with --drop-unused]
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT
      max('plant_location has rows that are in no row of garden, and reverting would lose them; use or delete them, or revert with --drop-unused')
    FROM (SELECT 1 FROM plant_location WHERE NOT EXISTS(SELECT 1 FROM plant_colour_scent WHERE plant =
        plant_location.plant))));

-- garden_10 has no place for an unused row of plant_colour. [not with --drop-unused]
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT
      max('plant_colour has rows that are in no row of garden_10, and reverting would lose them; use or delete them, or revert with --drop-unused')
    FROM (SELECT 1 FROM plant_colour WHERE NOT EXISTS(SELECT 1 FROM garden_10_plant_location WHERE plant =
        plant_colour.plant))));

-- garden_10 has no place for an unused row of garden_10_plant_location. [not with --drop-unused]
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT
      max('garden_10_plant_location has rows that are in no row of garden_10, and reverting would lose them; use or delete them, or revert with --drop-unused')
    FROM (SELECT 1 FROM garden_10_plant_location WHERE NOT EXISTS(SELECT 1 FROM plant_colour WHERE plant =
        garden_10_plant_location.plant))));

-- garden_8 has no place for an unused row of garden_8_plant_colour. [not with --drop-unused]
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT
      max('garden_8_plant_colour has rows that are in no row of garden_8, and reverting would lose them; use or delete them, or revert with --drop-unused')
    FROM (SELECT 1 FROM garden_8_plant_colour WHERE NOT EXISTS(SELECT 1 FROM garden_8_plant_location
        WHERE plant = garden_8_plant_colour.plant))));

-- garden_8 has no place for an unused row of garden_8_plant_location. [not with --drop-unused]
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT
      max('garden_8_plant_location has rows that are in no row of garden_8, and reverting would lose them; use or delete them, or revert with --drop-unused')
    FROM (SELECT 1 FROM garden_8_plant_location WHERE NOT EXISTS(SELECT 1 FROM garden_8_plant_colour
        WHERE plant = garden_8_plant_location.plant))));
DROP VIEW garden; DROP VIEW garden_10; DROP VIEW garden_8;

-- garden, as it is from now on.
CREATE TABLE garden("location" VARCHAR NOT NULL, plant VARCHAR NOT NULL, colour VARCHAR NOT NULL, scent VARCHAR NOT NULL);
INSERT INTO garden (location, plant, colour, scent) SELECT plant_location.location, plant_location.plant,
  plant_colour_scent.colour, plant_colour_scent.scent FROM plant_location JOIN plant_colour_scent
  ON plant_colour_scent.plant = plant_location.plant;
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT max('garden was not filled; see the error')
    FROM (SELECT SUM(surplus) AS surplus FROM (SELECT location, plant, colour, scent, 1 AS surplus FROM garden AS t
        UNION ALL SELECT location, plant, colour, scent, -1 FROM (SELECT plant_location.location, plant_location.plant,
        plant_colour_scent.colour, plant_colour_scent.scent FROM plant_location JOIN plant_colour_scent
        ON plant_colour_scent.plant = plant_location.plant) AS t) AS sides GROUP BY location, plant, colour, scent
      HAVING SUM(sides.surplus) <> 0)));

-- garden_10, as it is from now on.
CREATE TABLE garden_10("location" VARCHAR NOT NULL, plant VARCHAR NOT NULL, colour VARCHAR NOT NULL);
INSERT INTO garden_10 (location, plant, colour) SELECT garden_10_plant_location.location,
  garden_10_plant_location.plant, plant_colour.colour FROM garden_10_plant_location JOIN plant_colour
  ON plant_colour.plant = garden_10_plant_location.plant;
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT max('garden_10 was not filled; see the error')
    FROM (SELECT SUM(surplus) AS surplus FROM (SELECT location, plant, colour, 1 AS surplus FROM garden_10 AS t
        UNION ALL SELECT location, plant, colour, -1 FROM (SELECT garden_10_plant_location.location,
        garden_10_plant_location.plant, plant_colour.colour FROM garden_10_plant_location JOIN plant_colour
        ON plant_colour.plant = garden_10_plant_location.plant) AS t) AS sides GROUP BY location, plant, colour
      HAVING SUM(sides.surplus) <> 0)));

-- garden_8, as it is from now on.
CREATE TABLE garden_8("location" VARCHAR NOT NULL, plant VARCHAR NOT NULL, colour VARCHAR NOT NULL);
INSERT INTO garden_8 (location, plant, colour) SELECT garden_8_plant_location.location, garden_8_plant_location.plant,
  garden_8_plant_colour.colour FROM garden_8_plant_location JOIN garden_8_plant_colour ON garden_8_plant_colour.plant =
  garden_8_plant_location.plant;
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT max('garden_8 was not filled; see the error')
    FROM (SELECT SUM(surplus) AS surplus FROM (SELECT location, plant, colour, 1 AS surplus FROM garden_8 AS t
        UNION ALL SELECT location, plant, colour, -1 FROM (SELECT garden_8_plant_location.location,
        garden_8_plant_location.plant, garden_8_plant_colour.colour FROM garden_8_plant_location JOIN
        garden_8_plant_colour ON garden_8_plant_colour.plant = garden_8_plant_location.plant) AS t) AS sides
      GROUP BY location, plant, colour HAVING SUM(sides.surplus) <> 0)));

-- Set aside the rows of the tables that are built again.
CREATE TEMPORARY TABLE temp.main."unjoin garden_as_printed" AS SELECT location, plant, colour, scent
FROM garden_as_printed;

-- Every row is accounted for, so the old tables can go.
DROP TABLE garden_8_plant_location; DROP TABLE garden_8_plant_colour; DROP TABLE garden_10_plant_location;
DROP TABLE plant_colour; DROP TABLE plant_location; DROP TABLE plant_colour_scent; DROP TABLE garden_as_printed;

-- garden_as_printed, as it is from now on.
CREATE TABLE garden_as_printed("location" VARCHAR NOT NULL, plant VARCHAR NOT NULL, colour VARCHAR NOT NULL, scent VARCHAR NOT NULL);
INSERT INTO garden_as_printed (location, plant, colour, scent) SELECT location, plant, colour, scent
FROM temp.main."unjoin garden_as_printed" AS kept;
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT
      max('garden_as_printed was not filled; see the error') FROM (SELECT 1 WHERE (SELECT COUNT(*)
        FROM garden_as_printed) <> (SELECT COUNT(*) FROM temp.main."unjoin garden_as_printed"))));
DROP TABLE temp.main."unjoin garden_as_printed";

-- Every object must now be there.
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT if(list_sort(coalesce(list(DISTINCT kind || ' ' ||
        name), [])) = list_sort(['table garden', 'table garden_10', 'table garden_8', 'table garden_as_printed']),
        NULL, 'a step failed; see the error above') FROM temp.unjoin_objects WHERE kind <> 'column'
      AND owner IN ('main.garden', 'main.garden_10', 'main.garden_8', 'main.garden_as_printed',
        'main.plant_colour_scent', 'main.plant_location', 'main.plant_colour', 'main.garden_10_plant_location',
        'main.garden_8_plant_colour', 'main.garden_8_plant_location', 'main.unjoin_applied_c1ae47')));

-- Each check that passed has left a row, and none may be missing. [for shells]
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (
  SELECT if(count(*) <> 12, 'a step failed, so all is rolled back', NULL) FROM temp.unjoin_checks));
DROP TABLE temp.unjoin_checks; DROP VIEW temp.unjoin_objects;
COMMIT;
