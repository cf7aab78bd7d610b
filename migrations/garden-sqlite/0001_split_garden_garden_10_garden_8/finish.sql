-- Finishes the changes to garden, garden_10, garden_8 and garden_as_printed on SQLite. It is one transaction even in a
-- shell that carries on after an error, since a SAVEPOINT opens one if need be. It leaves foreign keys off.
PRAGMA foreign_keys = OFF; PRAGMA cache_size = -200000; DROP TABLE IF EXISTS temp.unjoin_checks;
CREATE TEMP TABLE unjoin_checks (
  problem CHECK (json_extract('{}', 'unjoin: ' || problem) IS NULL), version, complete CHECK (complete));
BEGIN IMMEDIATE;
SAVEPOINT s; INSERT INTO unjoin_checks (version) VALUES ((SELECT * FROM pragma_schema_version));
SAVEPOINT s; INSERT INTO unjoin_checks (problem)
SELECT CASE WHEN foreign_keys THEN 'foreign keys are on; run this outside any transaction' END FROM pragma_foreign_keys;

-- The schema must be one that this was written for.
SAVEPOINT s; INSERT INTO unjoin_checks (problem) WITH facts (fact, side) AS (SELECT * FROM (VALUES
    ('index garden_by_plant_colour_scent := CREATE INDEX garden_by_plant_colour_scent ON garden (plant, colour,
      scent)', 4),
    ('index garden_10_by_plant_location := CREATE INDEX garden_10_by_plant_location ON garden_10 (plant,
      location)', 4),
    ('table garden := CREATE TABLE garden (location TEXT NOT NULL, plant TEXT NOT NULL, colour TEXT NOT NULL,
      scent TEXT NOT NULL)', 1),
    ('table garden_10 := CREATE TABLE garden_10 (location TEXT NOT NULL, plant TEXT NOT NULL, colour TEXT NOT
      NULL)', 1),
    ('table garden_8 := CREATE TABLE garden_8 (location TEXT NOT NULL, plant TEXT NOT NULL, colour TEXT NOT
      NULL)', 1),
    ('table garden_as_printed := CREATE TABLE garden_as_printed ( location TEXT NOT NULL, plant TEXT NOT NULL,
      colour TEXT NOT NULL, scent TEXT NOT NULL )', 1),
    ('index garden_by_plant_location := CREATE INDEX garden_by_plant_location ON garden (plant, location)', 4),
      ('index garden_10_by_plant_colour := CREATE INDEX garden_10_by_plant_colour ON garden_10 (plant, colour)', 4),
      ('index garden_8_by_plant_location := CREATE INDEX garden_8_by_plant_location ON garden_8 (plant, location)', 4),
      ('index garden_8_by_plant_colour := CREATE INDEX garden_8_by_plant_colour ON garden_8 (plant, colour)', 4)) AS
    planned
  UNION SELECT type || ' ' || name || ' := ' || sql, 2 FROM sqlite_master WHERE sql NOT NULL AND name NOT GLOB
    'unjoin *' AND (tbl_name COLLATE NOCASE IN ('garden', 'garden_10', 'garden_8', 'garden_as_printed') OR rootpage = 0
      AND lower(sql) || ' ' GLOB '*[^a-z0-9_]garden[^a-z0-9_]*' OR rootpage = 0 AND lower(sql) || ' ' GLOB
      '*[^a-z0-9_]garden_10[^a-z0-9_]*' OR rootpage = 0 AND lower(sql) || ' ' GLOB '*[^a-z0-9_]garden_8[^a-z0-9_]*')
  UNION SELECT 'foreign key from ' || name, 2 FROM sqlite_master, pragma_foreign_key_list(name) WHERE rootpage > 0
    AND "table" COLLATE NOCASE IN ('garden', 'garden_10', 'garden_8'))
SELECT 'the database ' || group_concat(CASE sides WHEN 1 THEN 'lacks the planned ' WHEN 2 THEN 'has an unplanned '
    ELSE 'has a different ' END || fact, ', and ') || '; undo that, or revert and plan again' FROM
  (SELECT substr(fact, 1, instr(fact || ' := ', ' := ') - 1) AS fact, sum(DISTINCT sides) AS sides
  FROM (SELECT min(fact) AS fact, sum(DISTINCT side) AS sides FROM facts GROUP BY
      replace(replace(replace(replace(replace(fact, ' ', ''), char(9), ''), char(10), ''), char(13), ''), '"', '')) AS
    f WHERE sides IN (1, 2) GROUP BY 1) AS f;

-- The trial ends.
SAVEPOINT s; DROP TRIGGER "unjoin garden insert"; SAVEPOINT s; DROP TRIGGER "unjoin garden update";
SAVEPOINT s; DROP TRIGGER "unjoin garden delete"; SAVEPOINT s; DROP TRIGGER "unjoin garden_10 insert";
SAVEPOINT s; DROP TRIGGER "unjoin garden_10 update"; SAVEPOINT s; DROP TRIGGER "unjoin garden_10 delete";
SAVEPOINT s; DROP TRIGGER "unjoin garden_8 insert"; SAVEPOINT s; DROP TRIGGER "unjoin garden_8 update";
SAVEPOINT s; DROP TRIGGER "unjoin garden_8 delete"; SAVEPOINT s; DROP TRIGGER "unjoin plant_colour_scent insert";
SAVEPOINT s; DROP TRIGGER "unjoin plant_colour_scent update";
SAVEPOINT s; DROP TRIGGER "unjoin plant_colour_scent delete"; SAVEPOINT s; DROP TRIGGER "unjoin plant_location insert";
SAVEPOINT s; DROP TRIGGER "unjoin plant_location update"; SAVEPOINT s; DROP TRIGGER "unjoin plant_location delete";
SAVEPOINT s; DROP TRIGGER "unjoin plant_colour insert"; SAVEPOINT s; DROP TRIGGER "unjoin plant_colour update";
SAVEPOINT s; DROP TRIGGER "unjoin plant_colour delete";
SAVEPOINT s; DROP TRIGGER "unjoin garden_10_plant_location insert";
SAVEPOINT s; DROP TRIGGER "unjoin garden_10_plant_location update";
SAVEPOINT s; DROP TRIGGER "unjoin garden_10_plant_location delete";
SAVEPOINT s; DROP TRIGGER "unjoin garden_8_plant_colour insert";
SAVEPOINT s; DROP TRIGGER "unjoin garden_8_plant_colour update";
SAVEPOINT s; DROP TRIGGER "unjoin garden_8_plant_colour delete";
SAVEPOINT s; DROP TRIGGER "unjoin garden_8_plant_location insert";
SAVEPOINT s; DROP TRIGGER "unjoin garden_8_plant_location update";
SAVEPOINT s; DROP TRIGGER "unjoin garden_8_plant_location delete"; SAVEPOINT s; DROP TABLE unjoin_applied_c1ae47;

-- Prove that the new tables give back garden, value for value, after catching up on any write that was missed.
SAVEPOINT s; INSERT INTO plant_colour_scent (plant, colour, scent) SELECT DISTINCT plant, colour, scent FROM garden
WHERE NOT EXISTS(SELECT 1 FROM plant_colour_scent WHERE plant = garden.plant AND colour = garden.colour
    AND scent = garden.scent);
SAVEPOINT s; INSERT INTO plant_location (plant, location) SELECT DISTINCT plant, location FROM garden
WHERE NOT EXISTS(SELECT 1 FROM plant_location WHERE plant = garden.plant AND location = garden.location);
SAVEPOINT s; DELETE FROM plant_colour_scent WHERE NOT EXISTS(SELECT 1 FROM garden WHERE plant_colour_scent.plant =
    plant AND plant_colour_scent.colour = colour AND plant_colour_scent.scent = scent);
SAVEPOINT s; DELETE FROM plant_location WHERE NOT EXISTS(SELECT 1 FROM garden WHERE plant_location.plant = plant
    AND plant_location.location = location);
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT max('rows of garden do not fit the plan; see unjoin status')
FROM (SELECT SUM(surplus) AS surplus FROM (SELECT location, plant, colour, scent, 1 AS surplus FROM garden UNION ALL
    SELECT plant_location.location, plant_location.plant, plant_colour_scent.colour, plant_colour_scent.scent, -1
    FROM plant_location JOIN plant_colour_scent ON plant_colour_scent.plant = plant_location.plant) AS sides
  GROUP BY location, plant, colour, scent HAVING SUM(sides.surplus) <> 0);

-- Prove that the new tables give back garden_10, value for value, after catching up on any write that was missed.
SAVEPOINT s; INSERT INTO plant_colour (plant, colour) SELECT DISTINCT plant, colour FROM garden_10
WHERE NOT EXISTS(SELECT 1 FROM plant_colour WHERE plant = garden_10.plant AND colour = garden_10.colour);
SAVEPOINT s; INSERT INTO garden_10_plant_location (plant, location) SELECT DISTINCT plant, location FROM garden_10
WHERE NOT EXISTS(SELECT 1 FROM garden_10_plant_location WHERE plant = garden_10.plant AND location =
    garden_10.location);
SAVEPOINT s; DELETE FROM plant_colour WHERE NOT EXISTS(SELECT 1 FROM garden_10 WHERE plant_colour.plant = plant
    AND plant_colour.colour = colour);
SAVEPOINT s; DELETE FROM garden_10_plant_location WHERE NOT EXISTS(SELECT 1 FROM garden_10 WHERE
    garden_10_plant_location.plant = plant AND garden_10_plant_location.location = location);
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT max('rows of garden_10 do not fit the plan; see unjoin status')
FROM (SELECT SUM(surplus) AS surplus FROM (SELECT location, plant, colour, 1 AS surplus FROM garden_10 UNION ALL
    SELECT garden_10_plant_location.location, garden_10_plant_location.plant, plant_colour.colour, -1
    FROM garden_10_plant_location JOIN plant_colour ON plant_colour.plant = garden_10_plant_location.plant) AS sides
  GROUP BY location, plant, colour HAVING SUM(sides.surplus) <> 0);

-- Prove that the new tables give back garden_8, value for value, after catching up on any write that was missed.
SAVEPOINT s; INSERT INTO garden_8_plant_colour (plant, colour) SELECT DISTINCT plant, colour FROM garden_8
WHERE NOT EXISTS(SELECT 1 FROM garden_8_plant_colour WHERE plant = garden_8.plant AND colour = garden_8.colour);
SAVEPOINT s; INSERT INTO garden_8_plant_location (plant, location) SELECT DISTINCT plant, location FROM garden_8
WHERE NOT EXISTS(SELECT 1 FROM garden_8_plant_location WHERE plant = garden_8.plant AND location = garden_8.location);
SAVEPOINT s; DELETE FROM garden_8_plant_colour WHERE NOT EXISTS(SELECT 1 FROM garden_8 WHERE
    garden_8_plant_colour.plant = plant AND garden_8_plant_colour.colour = colour);
SAVEPOINT s; DELETE FROM garden_8_plant_location WHERE NOT EXISTS(SELECT 1 FROM garden_8 WHERE
    garden_8_plant_location.plant = plant AND garden_8_plant_location.location = location);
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
SELECT count(*) = 7 AND (SELECT * FROM pragma_schema_version) >= max(version) + 36 FROM unjoin_checks;
COMMIT;
