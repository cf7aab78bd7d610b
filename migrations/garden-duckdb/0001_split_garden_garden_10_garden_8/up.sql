-- Applies the changes to garden, garden_10, garden_8 and garden_as_printed on DuckDB. Each old name is left on a view.
-- It is one transaction, even in a shell that carries on after an error: each check that passes leaves a row, and the
-- last one counts them. COMMIT reports success either way.
BEGIN;
CREATE OR REPLACE TEMP TABLE temp.unjoin_checks (problem TEXT);

-- The schema must be one that this was written for.
INSERT INTO temp.unjoin_checks SELECT CASE WHEN problem IS NOT NULL THEN error('unjoin: ' || problem) END FROM (
WITH facts (fact, side) AS (SELECT * FROM (VALUES
      ('table garden := CREATE TABLE garden("location" VARCHAR NOT NULL, plant VARCHAR NOT NULL, colour VARCHAR NOT
     NULL, scent VARCHAR NOT NULL);',
        1),
      ('table garden_10 := CREATE TABLE garden_10("location" VARCHAR NOT NULL, plant VARCHAR NOT NULL, colour
     VARCHAR NOT NULL);',
        1),
      ('table garden_8 := CREATE TABLE garden_8("location" VARCHAR NOT NULL, plant VARCHAR NOT NULL, colour VARCHAR
     NOT NULL);',
        1),
      ('table garden_as_printed := CREATE TABLE garden_as_printed("location" VARCHAR NOT NULL, plant VARCHAR NOT
     NULL, colour VARCHAR NOT NULL, scent VARCHAR NOT NULL);',
        1), ('column garden.location VARCHAR NOT NULL', 1), ('column garden.plant VARCHAR NOT NULL', 1),
      ('column garden.colour VARCHAR NOT NULL', 1), ('column garden.scent VARCHAR NOT NULL', 1),
      ('column garden_10.location VARCHAR NOT NULL', 1), ('column garden_10.plant VARCHAR NOT NULL', 1),
      ('column garden_10.colour VARCHAR NOT NULL', 1), ('column garden_8.location VARCHAR NOT NULL', 1),
      ('column garden_8.plant VARCHAR NOT NULL', 1), ('column garden_8.colour VARCHAR NOT NULL', 1),
      ('column garden_as_printed.location VARCHAR NOT NULL', 1), ('column garden_as_printed.plant VARCHAR NOT NULL',
        1), ('column garden_as_printed.colour VARCHAR NOT NULL', 1),
      ('column garden_as_printed.scent VARCHAR NOT NULL', 1)) AS planned
  UNION SELECT 'index ' || index_name, 2 FROM duckdb_indexes() WHERE database_name = current_database()
    AND (schema_name || '.' || table_name IN ('main.garden', 'main.garden_10', 'main.garden_8',
        'main.garden_as_printed'))
  UNION SELECT 'trigger ' || trigger_name, 2 FROM query(CASE WHEN version() LIKE 'v1.%' THEN
      'SELECT *, view_name AS trigger_name, view_name AS table_name FROM duckdb_views() LIMIT 0' ELSE
      'FROM duckdb_triggers()' END) WHERE database_name = current_database() AND (schema_name || '.' || table_name IN
      ('main.garden', 'main.garden_10', 'main.garden_8', 'main.garden_as_printed') OR regexp_matches(sql,
        '(?i)(FROM|JOIN|INTO|UPDATE|,) (\S+\.)?"?(garden)\W') OR regexp_matches(sql,
        '(?i)(FROM|JOIN|INTO|UPDATE|,) (\S+\.)?"?(garden_10)\W') OR regexp_matches(sql,
        '(?i)(FROM|JOIN|INTO|UPDATE|,) (\S+\.)?"?(garden_8)\W'))
  UNION SELECT 'view ' || view_name, 2 FROM duckdb_views() WHERE database_name = current_database()
    AND (regexp_matches(sql, '(?i)(FROM|JOIN|INTO|UPDATE|,) (\S+\.)?"?(garden)\W') AND regexp_matches(sql,
        '(?i)\W(rowid)\W') OR regexp_matches(sql, '(?i)(FROM|JOIN|INTO|UPDATE|,) (\S+\.)?"?(garden_10)\W')
      AND regexp_matches(sql, '(?i)\W(rowid)\W') OR regexp_matches(sql,
        '(?i)(FROM|JOIN|INTO|UPDATE|,) (\S+\.)?"?(garden_8)\W') AND regexp_matches(sql, '(?i)\W(rowid)\W'))
  UNION SELECT 'table ' || table_name || ' := ' || sql, 2 FROM duckdb_tables() WHERE database_name = current_database()
    AND (schema_name || '.' || table_name IN ('main.garden', 'main.garden_10', 'main.garden_8',
        'main.garden_as_printed'))
  UNION SELECT concat_ws(' ', 'column', table_name || '.' || column_name, data_type, if(is_nullable, NULL, 'NOT NULL'),
      if(column_default <> 'NULL', 'with a default', NULL)), 2 FROM duckdb_columns() WHERE database_name =
    current_database() AND (schema_name || '.' || table_name IN ('main.garden', 'main.garden_10', 'main.garden_8',
        'main.garden_as_printed'))
  UNION SELECT 'comment in ' || table_name || ' := ' || comment, 2 FROM duckdb_tables() WHERE database_name =
    current_database() AND (comment NOT NULL AND schema_name || '.' || table_name IN ('main.garden', 'main.garden_10',
        'main.garden_8', 'main.garden_as_printed'))
  UNION SELECT 'comment in ' || table_name || ' := ' || comment, 2 FROM duckdb_columns() WHERE database_name =
    current_database() AND (comment NOT NULL AND schema_name || '.' || table_name IN ('main.garden', 'main.garden_10',
        'main.garden_8', 'main.garden_as_printed')))
SELECT 'the database ' || string_agg(CASE sides WHEN 1 THEN 'lacks the planned ' WHEN 2 THEN 'has an unplanned '
    ELSE 'has a different ' END || fact, ', and ') || '; make the schemas agree, or plan again' FROM
  (SELECT split_part(fact, ' := ', 1) AS fact, sum(DISTINCT sides) AS sides FROM (SELECT min(fact) AS fact,
      sum(DISTINCT side) AS sides FROM facts GROUP BY translate(fact, ' ";' || chr(9) || chr(10) || chr(13), '')) AS f
  WHERE sides IN (1, 2) GROUP BY 1) AS f) AS found (problem);

-- plant_colour_scent: one row for each plant, colour and scent.
CREATE TABLE plant_colour_scent (
  plant VARCHAR NOT NULL, colour VARCHAR NOT NULL, scent VARCHAR NOT NULL,
  PRIMARY KEY (plant, colour, scent));
INSERT INTO plant_colour_scent (plant, colour, scent) SELECT DISTINCT plant, colour, scent FROM garden;

-- plant_location: one row for each plant and location.
CREATE TABLE plant_location (plant VARCHAR NOT NULL, location VARCHAR NOT NULL, PRIMARY KEY (plant, location));
INSERT INTO plant_location (plant, location) SELECT DISTINCT plant, location FROM garden;

-- plant_colour: one row for each plant and colour.
CREATE TABLE plant_colour (plant VARCHAR NOT NULL, colour VARCHAR NOT NULL, PRIMARY KEY (plant, colour));
INSERT INTO plant_colour (plant, colour) SELECT DISTINCT plant, colour FROM garden_10;

-- garden_10_plant_location: one row for each plant and location.
CREATE TABLE garden_10_plant_location (
  plant VARCHAR NOT NULL, location VARCHAR NOT NULL,
  PRIMARY KEY (plant, location));
INSERT INTO garden_10_plant_location (plant, location) SELECT DISTINCT plant, location FROM garden_10;

-- garden_8_plant_colour: one row for each plant and colour.
CREATE TABLE garden_8_plant_colour (plant VARCHAR NOT NULL, colour VARCHAR NOT NULL, PRIMARY KEY (plant, colour));
INSERT INTO garden_8_plant_colour (plant, colour) SELECT DISTINCT plant, colour FROM garden_8;

-- garden_8_plant_location: one row for each plant and location.
CREATE TABLE garden_8_plant_location (plant VARCHAR NOT NULL, location VARCHAR NOT NULL, PRIMARY KEY (plant, location));
INSERT INTO garden_8_plant_location (plant, location) SELECT DISTINCT plant, location FROM garden_8;

-- Prove that the new tables give back garden, value for value.
INSERT INTO temp.unjoin_checks SELECT CASE WHEN problem IS NOT NULL THEN error('unjoin: ' || problem) END FROM (
  SELECT max('rows of garden do not fit the plan; see unjoin status') FROM (SELECT SUM(surplus) AS surplus
      FROM (SELECT location, plant, colour, scent, 1 AS surplus FROM garden UNION ALL SELECT plant_location.location,
        plant_location.plant, plant_colour_scent.colour, plant_colour_scent.scent, -1 FROM plant_location
        JOIN plant_colour_scent ON plant_colour_scent.plant = plant_location.plant) AS sides GROUP BY location, plant,
      colour, scent HAVING SUM(sides.surplus) <> 0)) AS found (problem);

-- Prove that the new tables give back garden_10, value for value.
INSERT INTO temp.unjoin_checks SELECT CASE WHEN problem IS NOT NULL THEN error('unjoin: ' || problem) END FROM (
  SELECT max('rows of garden_10 do not fit the plan; see unjoin status') FROM (SELECT SUM(surplus) AS surplus
      FROM (SELECT location, plant, colour, 1 AS surplus FROM garden_10 UNION ALL SELECT
        garden_10_plant_location.location, garden_10_plant_location.plant, plant_colour.colour, -1
        FROM garden_10_plant_location JOIN plant_colour ON plant_colour.plant = garden_10_plant_location.plant) AS
      sides GROUP BY location, plant, colour HAVING SUM(sides.surplus) <> 0)) AS found (problem);

-- Prove that the new tables give back garden_8, value for value.
INSERT INTO temp.unjoin_checks SELECT CASE WHEN problem IS NOT NULL THEN error('unjoin: ' || problem) END FROM (
  SELECT max('rows of garden_8 do not fit the plan; see unjoin status') FROM (SELECT SUM(surplus) AS surplus
      FROM (SELECT location, plant, colour, 1 AS surplus FROM garden_8 UNION ALL SELECT
        garden_8_plant_location.location, garden_8_plant_location.plant, garden_8_plant_colour.colour, -1
        FROM garden_8_plant_location JOIN garden_8_plant_colour ON garden_8_plant_colour.plant =
        garden_8_plant_location.plant) AS sides GROUP BY location, plant, colour HAVING SUM(sides.surplus) <> 0)) AS found (problem);

-- Set aside the rows of the tables that are built again.
CREATE TEMPORARY TABLE temp.main."unjoin garden_as_printed" AS SELECT location, plant, colour, scent
FROM garden_as_printed;

-- Every row is accounted for, so the old tables can go.
DROP TABLE garden_as_printed; DROP TABLE garden_8; DROP TABLE garden_10; DROP TABLE garden;

-- garden_as_printed, as it is from now on.
CREATE TABLE garden_as_printed (
  location VARCHAR NOT NULL, plant VARCHAR NOT NULL, colour VARCHAR NOT NULL, scent VARCHAR NOT NULL,
  PRIMARY KEY (location, plant, colour, scent));
INSERT INTO garden_as_printed (location, plant, colour, scent) SELECT location, plant, colour, scent
FROM temp.main."unjoin garden_as_printed" AS kept;
INSERT INTO temp.unjoin_checks SELECT CASE WHEN problem IS NOT NULL THEN error('unjoin: ' || problem) END FROM (
  SELECT max('garden_as_printed was not filled; see the error') FROM (SELECT 1 WHERE (SELECT COUNT(*)
        FROM garden_as_printed) <> (SELECT COUNT(*) FROM temp.main."unjoin garden_as_printed"))) AS found (problem);
DROP TABLE temp.main."unjoin garden_as_printed";

-- garden has the columns and rows that garden had, and is read-only.
CREATE VIEW garden AS SELECT plant_location.location, plant_location.plant, plant_colour_scent.colour,
  plant_colour_scent.scent FROM plant_location JOIN plant_colour_scent ON plant_colour_scent.plant =
  plant_location.plant;

-- garden_10 has the columns and rows that garden_10 had, and is read-only.
CREATE VIEW garden_10 AS SELECT garden_10_plant_location.location, garden_10_plant_location.plant, plant_colour.colour
FROM garden_10_plant_location JOIN plant_colour ON plant_colour.plant = garden_10_plant_location.plant;

-- garden_8 has the columns and rows that garden_8 had, and is read-only.
CREATE VIEW garden_8 AS SELECT garden_8_plant_location.location, garden_8_plant_location.plant,
  garden_8_plant_colour.colour FROM garden_8_plant_location JOIN garden_8_plant_colour ON garden_8_plant_colour.plant =
  garden_8_plant_location.plant;

-- This table shows that the migration is applied.
CREATE TABLE unjoin_applied_c1ae47 (what TEXT);

-- Every object must now be there.
INSERT INTO temp.unjoin_checks SELECT CASE WHEN problem IS NOT NULL THEN error('unjoin: ' || problem) END FROM (
WITH facts (fact, side) AS (SELECT * FROM (VALUES ('table garden_as_printed', 1), ('view garden', 1),
      ('view garden_10', 1), ('view garden_8', 1), ('table unjoin_applied_c1ae47', 1)) AS planned
  UNION SELECT 'index ' || index_name, 2 FROM duckdb_indexes() WHERE database_name = current_database()
    AND (schema_name || '.' || table_name IN ('main.garden_as_printed', 'main.garden', 'main.garden_10',
        'main.garden_8'))
  UNION SELECT 'trigger ' || trigger_name, 2 FROM query(CASE WHEN version() LIKE 'v1.%' THEN
      'SELECT *, view_name AS trigger_name, view_name AS table_name FROM duckdb_views() LIMIT 0' ELSE
      'FROM duckdb_triggers()' END) WHERE database_name = current_database() AND (schema_name || '.' || table_name IN
      ('main.garden_as_printed', 'main.garden', 'main.garden_10', 'main.garden_8'))
  UNION SELECT 'table ' || table_name, 2 FROM duckdb_tables() WHERE database_name = current_database()
    AND (schema_name || '.' || table_name IN ('main.garden_as_printed', 'main.garden', 'main.garden_10',
        'main.garden_8', 'main.unjoin_applied_c1ae47'))
  UNION SELECT 'view ' || view_name, 2 FROM duckdb_views() WHERE database_name = current_database()
    AND (schema_name || '.' || view_name IN ('main.garden_as_printed', 'main.garden', 'main.garden_10',
        'main.garden_8', 'main.unjoin_applied_c1ae47')))
SELECT 'the database ' || string_agg(CASE sides WHEN 1 THEN 'lacks the planned ' WHEN 2 THEN 'has an unplanned '
    ELSE 'has a different ' END || fact, ', and ') || '; see the error above' FROM (SELECT split_part(fact, ' := ',
      1) AS fact, sum(DISTINCT sides) AS sides FROM (SELECT min(fact) AS fact, sum(DISTINCT side) AS sides FROM facts
    GROUP BY translate(fact, ' ";' || chr(9) || chr(10) || chr(13), '')) AS f WHERE sides IN (1, 2) GROUP BY 1) AS f) AS found (problem);

-- Every check must have passed. [for shells]
INSERT INTO temp.unjoin_checks SELECT CASE WHEN problem IS NOT NULL THEN error('unjoin: ' || problem) END FROM (
SELECT CASE WHEN count(*) <> 6 THEN 'a step failed, so all is rolled back' END FROM temp.unjoin_checks) AS found (problem);
DROP TABLE temp.unjoin_checks;
COMMIT;
