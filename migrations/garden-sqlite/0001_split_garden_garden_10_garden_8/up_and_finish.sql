-- Does what up.sql and finish.sql do to garden, garden_10, garden_8 and garden_as_printed on SQLite, with less work. It
-- is one transaction even in a shell that carries on after an error, since a SAVEPOINT opens one if need be. It leaves
-- foreign keys off.
PRAGMA foreign_keys = OFF; PRAGMA cache_size = -200000; DROP TABLE IF EXISTS temp.unjoin_checks;
CREATE TEMP TABLE unjoin_checks (
  problem CHECK (json_extract('{}', 'unjoin: ' || problem) IS NULL), version, complete CHECK (complete));
BEGIN IMMEDIATE;
SAVEPOINT s; INSERT INTO unjoin_checks (version) VALUES ((SELECT * FROM pragma_schema_version));
SAVEPOINT s; INSERT INTO unjoin_checks (problem)
SELECT CASE WHEN foreign_keys THEN 'foreign keys are on; run this outside any transaction' END FROM pragma_foreign_keys;

-- The schema must be one that this was written for.
SAVEPOINT s; INSERT INTO unjoin_checks (problem) WITH facts (fact, side) AS (SELECT * FROM (VALUES
    ('table garden := CREATE TABLE garden (location TEXT NOT NULL, plant TEXT NOT NULL, colour TEXT NOT NULL,
      scent TEXT NOT NULL)', 1),
    ('table garden_10 := CREATE TABLE garden_10 (location TEXT NOT NULL, plant TEXT NOT NULL, colour TEXT NOT
      NULL)', 1),
    ('table garden_8 := CREATE TABLE garden_8 (location TEXT NOT NULL, plant TEXT NOT NULL, colour TEXT NOT
      NULL)', 1),
    ('table garden_as_printed := CREATE TABLE garden_as_printed ( location TEXT NOT NULL, plant TEXT NOT NULL,
      colour TEXT NOT NULL, scent TEXT NOT NULL )', 1),
    ('column garden.location TEXT NOT NULL', 1), ('column garden.plant TEXT NOT NULL', 1),
      ('column garden.colour TEXT NOT NULL', 1), ('column garden.scent TEXT NOT NULL', 1),
      ('column garden_10.location TEXT NOT NULL', 1), ('column garden_10.plant TEXT NOT NULL', 1),
      ('column garden_10.colour TEXT NOT NULL', 1), ('column garden_8.location TEXT NOT NULL', 1),
      ('column garden_8.plant TEXT NOT NULL', 1), ('column garden_8.colour TEXT NOT NULL', 1),
      ('column garden_as_printed.location TEXT NOT NULL', 1), ('column garden_as_printed.plant TEXT NOT NULL', 1),
      ('column garden_as_printed.colour TEXT NOT NULL', 1), ('column garden_as_printed.scent TEXT NOT NULL', 1)) AS
    planned
  UNION SELECT 'column ' || m.name || '.' || c.name || upper(c.type) || iif(c."notnull", 'NOT NULL', ''), 4
    FROM sqlite_master AS m, pragma_table_xinfo(m.name) AS c WHERE m.name IN ('garden', 'garden_10', 'garden_8',
      'garden_as_printed')
  UNION SELECT type || ' ' || name || ' := ' || sql, 2 FROM sqlite_master WHERE sql NOT NULL AND name NOT GLOB
    'unjoin *' AND (tbl_name COLLATE NOCASE IN ('garden', 'garden_10', 'garden_8', 'garden_as_printed') OR rootpage = 0
      AND lower(sql) || ' ' GLOB '*[^a-z0-9_]garden[^a-z0-9_]*' OR rootpage = 0 AND lower(sql) || ' ' GLOB
      '*[^a-z0-9_]garden_10[^a-z0-9_]*' OR rootpage = 0 AND lower(sql) || ' ' GLOB '*[^a-z0-9_]garden_8[^a-z0-9_]*')
  UNION SELECT 'foreign key from ' || name, 2 FROM sqlite_master, pragma_foreign_key_list(name) WHERE rootpage > 0
    AND "table" COLLATE NOCASE IN ('garden', 'garden_10', 'garden_8'))
SELECT 'the database ' || group_concat(CASE sides WHEN 1 THEN 'lacks the planned ' WHEN 2 THEN 'has an unplanned '
    ELSE 'has a different ' END || fact, ', and ') || '; make the schemas agree, or plan again' FROM
  (SELECT substr(fact, 1, instr(fact || ' := ', ' := ') - 1) AS fact, sum(DISTINCT sides) AS sides
  FROM (SELECT min(fact) AS fact, sum(DISTINCT side) AS sides FROM facts GROUP BY
      replace(replace(replace(replace(replace(fact, ' ', ''), char(9), ''), char(10), ''), char(13), ''), '"', '')) AS
    f WHERE sides IN (1, 2) GROUP BY 1) AS f;

-- plant_colour_scent: one row for each plant, colour and scent.
SAVEPOINT s; CREATE TABLE plant_colour_scent (
  plant TEXT NOT NULL, colour TEXT NOT NULL, scent TEXT NOT NULL,
  PRIMARY KEY (plant, colour, scent));
SAVEPOINT s; INSERT INTO plant_colour_scent (plant, colour, scent) SELECT DISTINCT plant, colour, scent FROM garden;

-- plant_location: one row for each plant and location.
SAVEPOINT s; CREATE TABLE plant_location (plant TEXT NOT NULL, location TEXT NOT NULL, PRIMARY KEY (plant, location));
SAVEPOINT s; INSERT INTO plant_location (plant, location) SELECT DISTINCT plant, location FROM garden;

-- plant_colour: one row for each plant and colour.
SAVEPOINT s; CREATE TABLE plant_colour (plant TEXT NOT NULL, colour TEXT NOT NULL, PRIMARY KEY (plant, colour));
SAVEPOINT s; INSERT INTO plant_colour (plant, colour) SELECT DISTINCT plant, colour FROM garden_10;

-- garden_10_plant_location: one row for each plant and location.
SAVEPOINT s; CREATE TABLE garden_10_plant_location (
  plant TEXT NOT NULL, location TEXT NOT NULL,
  PRIMARY KEY (plant, location));
SAVEPOINT s; INSERT INTO garden_10_plant_location (plant, location) SELECT DISTINCT plant, location FROM garden_10;

-- garden_8_plant_colour: one row for each plant and colour.
SAVEPOINT s; CREATE TABLE garden_8_plant_colour (
  plant TEXT NOT NULL, colour TEXT NOT NULL,
  PRIMARY KEY (plant, colour));
SAVEPOINT s; INSERT INTO garden_8_plant_colour (plant, colour) SELECT DISTINCT plant, colour FROM garden_8;

-- garden_8_plant_location: one row for each plant and location.
SAVEPOINT s; CREATE TABLE garden_8_plant_location (
  plant TEXT NOT NULL, location TEXT NOT NULL,
  PRIMARY KEY (plant, location));
SAVEPOINT s; INSERT INTO garden_8_plant_location (plant, location) SELECT DISTINCT plant, location FROM garden_8;

-- Prove that the new tables give back garden, value for value.
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT max('rows of garden do not fit the plan; see unjoin status')
FROM (SELECT SUM(surplus) AS surplus FROM (SELECT location, plant, colour, scent, 1 AS surplus FROM garden UNION ALL
    SELECT plant_location.location, plant_location.plant, plant_colour_scent.colour, plant_colour_scent.scent, -1
    FROM plant_location JOIN plant_colour_scent ON plant_colour_scent.plant = plant_location.plant) AS sides
  GROUP BY location, plant, colour, scent HAVING SUM(sides.surplus) <> 0);

-- Prove that the new tables give back garden_10, value for value.
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT max('rows of garden_10 do not fit the plan; see unjoin status')
FROM (SELECT SUM(surplus) AS surplus FROM (SELECT location, plant, colour, 1 AS surplus FROM garden_10 UNION ALL
    SELECT garden_10_plant_location.location, garden_10_plant_location.plant, plant_colour.colour, -1
    FROM garden_10_plant_location JOIN plant_colour ON plant_colour.plant = garden_10_plant_location.plant) AS sides
  GROUP BY location, plant, colour HAVING SUM(sides.surplus) <> 0);

-- Prove that the new tables give back garden_8, value for value.
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT max('rows of garden_8 do not fit the plan; see unjoin status')
FROM (SELECT SUM(surplus) AS surplus FROM (SELECT location, plant, colour, 1 AS surplus FROM garden_8 UNION ALL
    SELECT garden_8_plant_location.location, garden_8_plant_location.plant, garden_8_plant_colour.colour, -1
    FROM garden_8_plant_location JOIN garden_8_plant_colour ON garden_8_plant_colour.plant =
      garden_8_plant_location.plant) AS sides GROUP BY location, plant, colour HAVING SUM(sides.surplus) <> 0);

-- Set aside the rows of the tables that are built again.
SAVEPOINT s; CREATE TEMPORARY TABLE "temp"."unjoin garden_as_printed" AS SELECT rowid AS rowid, location, plant,
  colour, scent FROM garden_as_printed;

-- Every row is accounted for, so the old tables can go.
SAVEPOINT s; DROP TABLE garden_as_printed; SAVEPOINT s; DROP TABLE garden_8; SAVEPOINT s; DROP TABLE garden_10;
SAVEPOINT s; DROP TABLE garden;

-- garden_as_printed, as it is from now on.
SAVEPOINT s; CREATE TABLE garden_as_printed (
  location TEXT NOT NULL, plant TEXT NOT NULL, colour TEXT NOT NULL, scent TEXT NOT NULL,
  PRIMARY KEY (location, plant, colour, scent)
);
SAVEPOINT s; INSERT INTO garden_as_printed (rowid, location, plant, colour, scent) SELECT rowid, location, plant,
  colour, scent FROM "temp"."unjoin garden_as_printed" AS kept;
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT max('garden_as_printed was not filled; see the error')
FROM (SELECT 1 WHERE (SELECT COUNT(*) FROM garden_as_printed) <> (SELECT COUNT(*) FROM
      "temp"."unjoin garden_as_printed"));
SAVEPOINT s; DROP TABLE "temp"."unjoin garden_as_printed";

-- garden has the columns and rows that garden had, and is read-only.
SAVEPOINT s; CREATE VIEW garden AS SELECT plant_location.location, plant_location.plant, plant_colour_scent.colour,
  plant_colour_scent.scent FROM plant_location JOIN plant_colour_scent ON plant_colour_scent.plant =
  plant_location.plant;

-- garden_10 has the columns and rows that garden_10 had, and is read-only.
SAVEPOINT s; CREATE VIEW garden_10 AS SELECT garden_10_plant_location.location, garden_10_plant_location.plant,
  plant_colour.colour FROM garden_10_plant_location JOIN plant_colour ON plant_colour.plant =
  garden_10_plant_location.plant;

-- garden_8 has the columns and rows that garden_8 had, and is read-only.
SAVEPOINT s; CREATE VIEW garden_8 AS SELECT garden_8_plant_location.location, garden_8_plant_location.plant,
  garden_8_plant_colour.colour FROM garden_8_plant_location JOIN garden_8_plant_colour ON garden_8_plant_colour.plant =
  garden_8_plant_location.plant;

-- Roll everything back unless every step has run. [for shells]
SAVEPOINT s; INSERT OR ROLLBACK INTO unjoin_checks (complete)
SELECT count(*) = 7 AND (SELECT * FROM pragma_schema_version) >= max(version) + 14 FROM unjoin_checks;
COMMIT;
