-- Applies the changes to garden, garden_10, garden_8 and garden_as_printed on DuckDB. Each old name is left on a view.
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
    ('table garden := CREATE TABLE garden("location" VARCHAR NOT NULL, plant VARCHAR NOT NULL, colour VARCHAR
      NOT NULL, scent VARCHAR NOT NULL);', 1),
    ('table garden_10 := CREATE TABLE garden_10("location" VARCHAR NOT NULL, plant VARCHAR NOT NULL, colour
      VARCHAR NOT NULL);', 1),
    ('table garden_8 := CREATE TABLE garden_8("location" VARCHAR NOT NULL, plant VARCHAR NOT NULL, colour
      VARCHAR NOT NULL);', 1),
    ('column garden.location VARCHAR NOT NULL', 1), ('column garden.plant VARCHAR NOT NULL', 1),
      ('column garden.colour VARCHAR NOT NULL', 1), ('column garden.scent VARCHAR NOT NULL', 1),
      ('column garden_10.location VARCHAR NOT NULL', 1), ('column garden_10.plant VARCHAR NOT NULL', 1),
      ('column garden_10.colour VARCHAR NOT NULL', 1), ('column garden_8.location VARCHAR NOT NULL', 1),
      ('column garden_8.plant VARCHAR NOT NULL', 1), ('column garden_8.colour VARCHAR NOT NULL', 1),
      ('column garden_as_printed.location VARCHAR NOT NULL', 1), ('column garden_as_printed.plant VARCHAR NOT NULL',
        1), ('column garden_as_printed.colour VARCHAR NOT NULL', 1),
      ('column garden_as_printed.scent VARCHAR NOT NULL', 1)) AS planned
  UNION SELECT kind || ' ' || name, 4 FROM temp.unjoin_objects WHERE kind = 'column' AND owner IN
    ('main.garden_as_printed')
  UNION SELECT kind || ' ' || name, 2 FROM temp.unjoin_objects WHERE kind IN ('index', 'trigger', 'column')
    AND owner IN ('main.garden', 'main.garden_10', 'main.garden_8') OR kind = 'trigger' AND regexp_matches(sql,
      '(?i)(FROM|JOIN|INTO|UPDATE|,) (\S+\.)?"?(garden|garden_10|garden_8)\W') OR kind = 'view' AND regexp_matches(sql,
      '(?i)(FROM|JOIN|INTO|UPDATE|,) (\S+\.)?"?(garden|garden_10|garden_8)\W') AND regexp_matches(sql,
      '(?i)\W(rowid)\W')
  UNION SELECT kind || ' ' || name || ' := ' || sql, 2 FROM temp.unjoin_objects WHERE kind IN ('table', 'view')
    AND owner IN ('main.garden', 'main.garden_10', 'main.garden_8')
  UNION SELECT 'comment in ' || table_name || ' := ' || comment, 2 FROM temp.unjoin_objects WHERE kind IN ('table',
      'column') AND owner IN ('main.garden', 'main.garden_10', 'main.garden_8') AND comment NOT NULL)
SELECT 'the database ' || string_agg(CASE sides WHEN 1 THEN 'lacks the planned ' WHEN 2 THEN 'has an unplanned '
    ELSE 'has a different ' END || fact, ', and ') || '; make the schemas agree, or plan again' FROM
  (SELECT split_part(fact, ' := ', 1) AS fact, sum(DISTINCT sides) AS sides FROM (SELECT min(fact) AS fact,
      sum(DISTINCT side) AS sides FROM facts GROUP BY translate(fact, ' ";' || chr(9) || chr(10) || chr(13), '')) AS f
  WHERE sides IN (1, 2) GROUP BY 1) AS f));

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
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT
      max('rows of garden do not fit the plan; see unjoin status') FROM (SELECT SUM(surplus) AS surplus
      FROM (SELECT location, plant, colour, scent, 1 AS surplus FROM garden UNION ALL SELECT plant_location.location,
        plant_location.plant, plant_colour_scent.colour, plant_colour_scent.scent, -1 FROM plant_location
        JOIN plant_colour_scent ON plant_colour_scent.plant = plant_location.plant) AS sides GROUP BY location, plant,
        colour, scent HAVING SUM(sides.surplus) <> 0)));

-- Prove that the new tables give back garden_10, value for value.
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT
      max('rows of garden_10 do not fit the plan; see unjoin status') FROM (SELECT SUM(surplus) AS surplus
      FROM (SELECT location, plant, colour, 1 AS surplus FROM garden_10 UNION ALL SELECT
        garden_10_plant_location.location, garden_10_plant_location.plant, plant_colour.colour, -1
        FROM garden_10_plant_location JOIN plant_colour ON plant_colour.plant = garden_10_plant_location.plant) AS
        sides GROUP BY location, plant, colour HAVING SUM(sides.surplus) <> 0)));

-- Prove that the new tables give back garden_8, value for value.
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT
      max('rows of garden_8 do not fit the plan; see unjoin status') FROM (SELECT SUM(surplus) AS surplus
      FROM (SELECT location, plant, colour, 1 AS surplus FROM garden_8 UNION ALL SELECT
        garden_8_plant_location.location, garden_8_plant_location.plant, garden_8_plant_colour.colour, -1
        FROM garden_8_plant_location JOIN garden_8_plant_colour ON garden_8_plant_colour.plant =
        garden_8_plant_location.plant) AS sides GROUP BY location, plant, colour HAVING SUM(sides.surplus) <> 0)));

-- Every row is accounted for, so the old tables can go.
DROP TABLE garden_8; DROP TABLE garden_10; DROP TABLE garden;

-- Alter garden_as_printed.
ALTER TABLE garden_as_printed ADD PRIMARY KEY (location, plant, colour, scent);
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT
      max('garden_as_printed was not altered; see the error') FROM (SELECT 1 FROM (DESCRIBE garden_as_printed)
      WHERE (column_name IN ('location', 'plant', 'colour', 'scent')) <> (key IS NOT DISTINCT FROM 'PRI'))));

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
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (SELECT if(list_sort(coalesce(list(DISTINCT kind || ' ' ||
        name), [])) = list_sort(['table garden_as_printed', 'table unjoin_applied_c1ae47', 'view garden',
        'view garden_10', 'view garden_8']), NULL, 'a step failed; see the error above') FROM temp.unjoin_objects
    WHERE kind <> 'column' AND owner IN ('main.garden_as_printed', 'main.garden', 'main.garden_10', 'main.garden_8',
        'main.unjoin_applied_c1ae47')));

-- Each check that passed has left a row, and none may be missing. [for shells]
INSERT INTO temp.unjoin_checks SELECT error('unjoin: ' || (
  SELECT if(count(*) <> 6, 'a step failed, so all is rolled back', NULL) FROM temp.unjoin_checks));
DROP TABLE temp.unjoin_checks; DROP VIEW temp.unjoin_objects;
COMMIT;
