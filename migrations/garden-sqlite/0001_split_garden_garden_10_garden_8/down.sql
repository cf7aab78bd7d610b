-- Restores garden, garden_10, garden_8 and garden_as_printed on SQLite. Part 1 of 2 undoes finish.sql. If the migration
-- is only applied, a shell reports errors in this part, which then changes nothing. It is one transaction even in a
-- shell that carries on after an error, since a SAVEPOINT opens one if need be. It leaves foreign keys off.
PRAGMA foreign_keys = OFF; PRAGMA cache_size = -200000; DROP TABLE IF EXISTS temp.unjoin_checks;
CREATE TEMP TABLE unjoin_checks (
  problem CHECK (json_extract('{}', 'unjoin: ' || problem) IS NULL), version, complete CHECK (complete));
BEGIN IMMEDIATE;
SAVEPOINT s; INSERT INTO unjoin_checks (version) VALUES ((SELECT * FROM pragma_schema_version));
SAVEPOINT s; INSERT INTO unjoin_checks (problem)
SELECT CASE WHEN foreign_keys THEN 'foreign keys are on; run this outside any transaction' END FROM pragma_foreign_keys;

-- This table shows that the migration is applied.
SAVEPOINT s; CREATE TABLE unjoin_applied_c1ae47 (what TEXT);

-- The schema must be one that this was written for.
SAVEPOINT s; INSERT INTO unjoin_checks (problem) WITH facts (fact, side) AS (SELECT * FROM (VALUES
    ('view garden := CREATE VIEW garden AS SELECT plant_location.location, plant_location.plant,
      plant_colour_scent.colour, plant_colour_scent.scent FROM plant_location JOIN plant_colour_scent ON
      plant_colour_scent.plant = plant_location.plant', 4),
    ('view garden_10 := CREATE VIEW garden_10 AS SELECT garden_10_plant_location.location,
      garden_10_plant_location.plant, plant_colour.colour FROM garden_10_plant_location JOIN plant_colour ON
      plant_colour.plant = garden_10_plant_location.plant', 4),
    ('view garden_8 := CREATE VIEW garden_8 AS SELECT garden_8_plant_location.location,
      garden_8_plant_location.plant, garden_8_plant_colour.colour FROM garden_8_plant_location JOIN
      garden_8_plant_colour ON garden_8_plant_colour.plant = garden_8_plant_location.plant', 4),
    ('table garden_as_printed := CREATE TABLE garden_as_printed ( location TEXT NOT NULL, plant TEXT NOT NULL,
      colour TEXT NOT NULL, scent TEXT NOT NULL, PRIMARY KEY (location, plant, colour, scent) )', 1),
    ('table plant_colour_scent := CREATE TABLE plant_colour_scent ( plant TEXT NOT NULL, colour TEXT NOT NULL,
      scent TEXT NOT NULL, PRIMARY KEY (plant, colour, scent))', 1),
    ('table plant_location := CREATE TABLE plant_location (plant TEXT NOT NULL, location TEXT NOT NULL, PRIMARY
      KEY (plant, location))', 1),
    ('table plant_colour := CREATE TABLE plant_colour (plant TEXT NOT NULL, colour TEXT NOT NULL, PRIMARY KEY
      (plant, colour))', 1),
    ('table garden_10_plant_location := CREATE TABLE garden_10_plant_location ( plant TEXT NOT NULL, location
      TEXT NOT NULL, PRIMARY KEY (plant, location))', 1),
    ('table garden_8_plant_colour := CREATE TABLE garden_8_plant_colour ( plant TEXT NOT NULL, colour TEXT NOT
      NULL, PRIMARY KEY (plant, colour))', 1),
    ('table garden_8_plant_location := CREATE TABLE garden_8_plant_location ( plant TEXT NOT NULL, location TEXT
      NOT NULL, PRIMARY KEY (plant, location))', 1),
    ('', 4)) AS planned
  UNION SELECT type || ' ' || name || ' := ' || sql, 2 FROM sqlite_master WHERE sql NOT NULL AND name NOT GLOB
    'unjoin *' AND (tbl_name COLLATE NOCASE IN ('garden_as_printed', 'plant_colour_scent', 'plant_location',
        'plant_colour', 'garden_10_plant_location', 'garden_8_plant_colour', 'garden_8_plant_location') OR rootpage = 0
      AND lower(sql) || ' ' GLOB '*[^a-z0-9_]plant_colour_scent[^a-z0-9_]*' OR rootpage = 0 AND lower(sql) || ' ' GLOB
      '*[^a-z0-9_]plant_location[^a-z0-9_]*' OR rootpage = 0 AND lower(sql) || ' ' GLOB
      '*[^a-z0-9_]plant_colour[^a-z0-9_]*' OR rootpage = 0 AND lower(sql) || ' ' GLOB
      '*[^a-z0-9_]garden_10_plant_location[^a-z0-9_]*' OR rootpage = 0 AND lower(sql) || ' ' GLOB
      '*[^a-z0-9_]garden_8_plant_colour[^a-z0-9_]*' OR rootpage = 0 AND lower(sql) || ' ' GLOB
      '*[^a-z0-9_]garden_8_plant_location[^a-z0-9_]*')
  UNION SELECT 'foreign key from ' || name, 2 FROM sqlite_master, pragma_foreign_key_list(name) WHERE rootpage > 0
    AND "table" COLLATE NOCASE IN ('plant_colour_scent', 'plant_location', 'plant_colour', 'garden_10_plant_location',
      'garden_8_plant_colour', 'garden_8_plant_location'))
SELECT 'the database ' || group_concat(CASE sides WHEN 1 THEN 'lacks the planned ' WHEN 2 THEN 'has an unplanned '
    ELSE 'has a different ' END || fact, ', and ') || '; undo those changes first' FROM (SELECT substr(fact, 1,
      instr(fact || ' := ', ' := ') - 1) AS fact, sum(DISTINCT sides) AS sides FROM (SELECT min(fact) AS fact,
      sum(DISTINCT side) AS sides FROM facts GROUP BY replace(replace(replace(replace(replace(fact, ' ', ''), char(9),
        ''), char(10), ''), char(13), ''), '"', '')) AS f WHERE sides IN (1, 2) GROUP BY 1) AS f;

-- garden has no place for an unused row of plant_colour_scent. [not with --drop-unused]
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT
  max('plant_colour_scent has rows that are in no row of garden, and reverting would lose them; use or delete them, or revert with --drop-unused')
FROM (SELECT 1 FROM plant_colour_scent WHERE NOT EXISTS(SELECT 1 FROM plant_location WHERE plant =
      plant_colour_scent.plant));

-- garden has no place for an unused row of plant_location. [not with --drop-unused]
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT
  max('plant_location has rows that are in no row of garden, and reverting would lose them; use or delete them, or revert with --drop-unused')
FROM (SELECT 1 FROM plant_location WHERE NOT EXISTS(SELECT 1 FROM plant_colour_scent WHERE plant =
      plant_location.plant));

-- garden_10 has no place for an unused row of plant_colour. [not with --drop-unused]
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT
  max('plant_colour has rows that are in no row of garden_10, and reverting would lose them; use or delete them, or revert with --drop-unused')
FROM (SELECT 1 FROM plant_colour WHERE NOT EXISTS(SELECT 1 FROM garden_10_plant_location WHERE plant =
      plant_colour.plant));

-- garden_10 has no place for an unused row of garden_10_plant_location. [not with --drop-unused]
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT
  max('garden_10_plant_location has rows that are in no row of garden_10, and reverting would lose them; use or delete them, or revert with --drop-unused')
FROM (SELECT 1 FROM garden_10_plant_location WHERE NOT EXISTS(SELECT 1 FROM plant_colour WHERE plant =
      garden_10_plant_location.plant));

-- garden_8 has no place for an unused row of garden_8_plant_colour. [not with --drop-unused]
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT
  max('garden_8_plant_colour has rows that are in no row of garden_8, and reverting would lose them; use or delete them, or revert with --drop-unused')
FROM (SELECT 1 FROM garden_8_plant_colour WHERE NOT EXISTS(SELECT 1 FROM garden_8_plant_location
    WHERE plant = garden_8_plant_colour.plant));

-- garden_8 has no place for an unused row of garden_8_plant_location. [not with --drop-unused]
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT
  max('garden_8_plant_location has rows that are in no row of garden_8, and reverting would lose them; use or delete them, or revert with --drop-unused')
FROM (SELECT 1 FROM garden_8_plant_location WHERE NOT EXISTS(SELECT 1 FROM garden_8_plant_colour
    WHERE plant = garden_8_plant_location.plant));
SAVEPOINT s; DROP VIEW garden; SAVEPOINT s; DROP VIEW garden_10; SAVEPOINT s; DROP VIEW garden_8;

-- garden, as it is from now on.
SAVEPOINT s; CREATE TABLE garden (location TEXT NOT NULL, plant TEXT NOT NULL, colour TEXT NOT NULL, scent TEXT NOT NULL);
SAVEPOINT s; INSERT INTO garden (location, plant, colour, scent) SELECT plant_location.location, plant_location.plant,
  plant_colour_scent.colour, plant_colour_scent.scent FROM plant_location JOIN plant_colour_scent
  ON plant_colour_scent.plant = plant_location.plant;
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT max('garden was not filled; see the error')
FROM (SELECT SUM(surplus) AS surplus FROM (SELECT location, plant, colour, scent, 1 AS surplus FROM garden AS t
    UNION ALL SELECT location, plant, colour, scent, -1 FROM (SELECT plant_location.location, plant_location.plant,
        plant_colour_scent.colour, plant_colour_scent.scent FROM plant_location JOIN plant_colour_scent
        ON plant_colour_scent.plant = plant_location.plant) AS t) AS sides GROUP BY location, plant, colour, scent
  HAVING SUM(sides.surplus) <> 0);

-- garden_10, as it is from now on.
SAVEPOINT s; CREATE TABLE garden_10 (location TEXT NOT NULL, plant TEXT NOT NULL, colour TEXT NOT NULL);
SAVEPOINT s; INSERT INTO garden_10 (location, plant, colour) SELECT garden_10_plant_location.location,
  garden_10_plant_location.plant, plant_colour.colour FROM garden_10_plant_location JOIN plant_colour
  ON plant_colour.plant = garden_10_plant_location.plant;
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT max('garden_10 was not filled; see the error')
FROM (SELECT SUM(surplus) AS surplus FROM (SELECT location, plant, colour, 1 AS surplus FROM garden_10 AS t UNION ALL
    SELECT location, plant, colour, -1 FROM (SELECT garden_10_plant_location.location, garden_10_plant_location.plant,
        plant_colour.colour FROM garden_10_plant_location JOIN plant_colour ON plant_colour.plant =
        garden_10_plant_location.plant) AS t) AS sides GROUP BY location, plant, colour HAVING SUM(sides.surplus) <> 0);

-- garden_8, as it is from now on.
SAVEPOINT s; CREATE TABLE garden_8 (location TEXT NOT NULL, plant TEXT NOT NULL, colour TEXT NOT NULL);
SAVEPOINT s; INSERT INTO garden_8 (location, plant, colour) SELECT garden_8_plant_location.location,
  garden_8_plant_location.plant, garden_8_plant_colour.colour FROM garden_8_plant_location JOIN garden_8_plant_colour
  ON garden_8_plant_colour.plant = garden_8_plant_location.plant;
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT max('garden_8 was not filled; see the error')
FROM (SELECT SUM(surplus) AS surplus FROM (SELECT location, plant, colour, 1 AS surplus FROM garden_8 AS t UNION ALL
    SELECT location, plant, colour, -1 FROM (SELECT garden_8_plant_location.location, garden_8_plant_location.plant,
        garden_8_plant_colour.colour FROM garden_8_plant_location JOIN garden_8_plant_colour ON
        garden_8_plant_colour.plant = garden_8_plant_location.plant) AS t) AS sides GROUP BY location, plant, colour
  HAVING SUM(sides.surplus) <> 0);

-- Set aside the rows of the tables that are built again.
SAVEPOINT s; CREATE TEMPORARY TABLE "temp"."unjoin garden_as_printed" AS SELECT rowid AS rowid, location, plant,
  colour, scent FROM garden_as_printed;

-- Every row is accounted for, so the old tables can go.
SAVEPOINT s; DROP TABLE garden_as_printed;

-- garden_as_printed, as it is from now on.
SAVEPOINT s; CREATE TABLE garden_as_printed (
  location TEXT NOT NULL, plant TEXT NOT NULL, colour TEXT NOT NULL, scent TEXT NOT NULL
);
SAVEPOINT s; INSERT INTO garden_as_printed (rowid, location, plant, colour, scent) SELECT rowid, location, plant,
  colour, scent FROM "temp"."unjoin garden_as_printed" AS kept;
SAVEPOINT s; INSERT INTO unjoin_checks (problem) SELECT max('garden_as_printed was not filled; see the error')
FROM (SELECT 1 WHERE (SELECT COUNT(*) FROM garden_as_printed) <> (SELECT COUNT(*) FROM
      "temp"."unjoin garden_as_printed"));
SAVEPOINT s; DROP TABLE "temp"."unjoin garden_as_printed";
SAVEPOINT s; CREATE INDEX garden_by_plant_colour_scent ON garden (plant, colour, scent);
SAVEPOINT s; CREATE INDEX garden_by_plant_location ON garden (plant, location);
SAVEPOINT s; CREATE INDEX garden_10_by_plant_location ON garden_10 (plant, location);
SAVEPOINT s; CREATE INDEX garden_10_by_plant_colour ON garden_10 (plant, colour);
SAVEPOINT s; CREATE INDEX garden_8_by_plant_location ON garden_8 (plant, location);
SAVEPOINT s; CREATE INDEX garden_8_by_plant_colour ON garden_8 (plant, colour);

-- Until finish, the new tables follow the old ones.
SAVEPOINT s; CREATE TRIGGER "unjoin garden insert" AFTER INSERT ON garden BEGIN
  INSERT INTO unjoin_applied_c1ae47 VALUES ('following');
  INSERT INTO plant_colour_scent (plant, colour, scent) SELECT NEW.plant, NEW.colour, NEW.scent WHERE NOT
    EXISTS(SELECT 1 FROM plant_colour_scent WHERE plant = NEW.plant AND colour = NEW.colour AND scent = NEW.scent);
  INSERT INTO plant_location (plant, location) SELECT NEW.plant, NEW.location WHERE NOT EXISTS(SELECT 1
      FROM plant_location WHERE plant = NEW.plant AND location = NEW.location);
  DELETE FROM unjoin_applied_c1ae47; END;
SAVEPOINT s; CREATE TRIGGER "unjoin garden update" AFTER UPDATE ON garden WHEN (OLD.location, OLD.plant, OLD.colour,
    OLD.scent) IS NOT (NEW.location, NEW.plant, NEW.colour, NEW.scent) BEGIN
  INSERT INTO unjoin_applied_c1ae47 VALUES ('following');
  INSERT INTO plant_colour_scent (plant, colour, scent) SELECT NEW.plant, NEW.colour, NEW.scent WHERE NOT
    EXISTS(SELECT 1 FROM plant_colour_scent WHERE plant = NEW.plant AND colour = NEW.colour AND scent = NEW.scent);
  INSERT INTO plant_location (plant, location) SELECT NEW.plant, NEW.location WHERE NOT EXISTS(SELECT 1
      FROM plant_location WHERE plant = NEW.plant AND location = NEW.location);
  DELETE FROM plant_location WHERE plant = OLD.plant AND location = OLD.location AND NOT EXISTS(SELECT 1 FROM garden
      WHERE plant = OLD.plant AND location = OLD.location);
  DELETE FROM plant_colour_scent WHERE plant = OLD.plant AND colour = OLD.colour AND scent = OLD.scent
    AND NOT EXISTS(SELECT 1 FROM garden WHERE plant = OLD.plant AND colour = OLD.colour AND scent = OLD.scent);
  DELETE FROM unjoin_applied_c1ae47; END;
SAVEPOINT s; CREATE TRIGGER "unjoin garden delete" AFTER DELETE ON garden BEGIN
  INSERT INTO unjoin_applied_c1ae47 VALUES ('following');
  DELETE FROM plant_location WHERE plant = OLD.plant AND location = OLD.location AND NOT EXISTS(SELECT 1 FROM garden
      WHERE plant = OLD.plant AND location = OLD.location);
  DELETE FROM plant_colour_scent WHERE plant = OLD.plant AND colour = OLD.colour AND scent = OLD.scent
    AND NOT EXISTS(SELECT 1 FROM garden WHERE plant = OLD.plant AND colour = OLD.colour AND scent = OLD.scent);
  DELETE FROM unjoin_applied_c1ae47; END;
SAVEPOINT s; CREATE TRIGGER "unjoin garden_10 insert" AFTER INSERT ON garden_10 BEGIN
  INSERT INTO unjoin_applied_c1ae47 VALUES ('following');
  INSERT INTO plant_colour (plant, colour) SELECT NEW.plant, NEW.colour WHERE NOT EXISTS(SELECT 1 FROM plant_colour
      WHERE plant = NEW.plant AND colour = NEW.colour);
  INSERT INTO garden_10_plant_location (plant, location) SELECT NEW.plant, NEW.location WHERE NOT EXISTS(SELECT 1
      FROM garden_10_plant_location WHERE plant = NEW.plant AND location = NEW.location);
  DELETE FROM unjoin_applied_c1ae47; END;
SAVEPOINT s; CREATE TRIGGER "unjoin garden_10 update" AFTER UPDATE ON garden_10 WHEN (OLD.location, OLD.plant,
    OLD.colour) IS NOT (NEW.location, NEW.plant, NEW.colour) BEGIN
  INSERT INTO unjoin_applied_c1ae47 VALUES ('following');
  INSERT INTO plant_colour (plant, colour) SELECT NEW.plant, NEW.colour WHERE NOT EXISTS(SELECT 1 FROM plant_colour
      WHERE plant = NEW.plant AND colour = NEW.colour);
  INSERT INTO garden_10_plant_location (plant, location) SELECT NEW.plant, NEW.location WHERE NOT EXISTS(SELECT 1
      FROM garden_10_plant_location WHERE plant = NEW.plant AND location = NEW.location);
  DELETE FROM garden_10_plant_location WHERE plant = OLD.plant AND location = OLD.location AND NOT EXISTS(SELECT 1
      FROM garden_10 WHERE plant = OLD.plant AND location = OLD.location);
  DELETE FROM plant_colour WHERE plant = OLD.plant AND colour = OLD.colour AND NOT EXISTS(SELECT 1 FROM garden_10
      WHERE plant = OLD.plant AND colour = OLD.colour);
  DELETE FROM unjoin_applied_c1ae47; END;
SAVEPOINT s; CREATE TRIGGER "unjoin garden_10 delete" AFTER DELETE ON garden_10 BEGIN
  INSERT INTO unjoin_applied_c1ae47 VALUES ('following');
  DELETE FROM garden_10_plant_location WHERE plant = OLD.plant AND location = OLD.location AND NOT EXISTS(SELECT 1
      FROM garden_10 WHERE plant = OLD.plant AND location = OLD.location);
  DELETE FROM plant_colour WHERE plant = OLD.plant AND colour = OLD.colour AND NOT EXISTS(SELECT 1 FROM garden_10
      WHERE plant = OLD.plant AND colour = OLD.colour);
  DELETE FROM unjoin_applied_c1ae47; END;
SAVEPOINT s; CREATE TRIGGER "unjoin garden_8 insert" AFTER INSERT ON garden_8 BEGIN
  INSERT INTO unjoin_applied_c1ae47 VALUES ('following');
  INSERT INTO garden_8_plant_colour (plant, colour) SELECT NEW.plant, NEW.colour WHERE NOT EXISTS(SELECT 1
      FROM garden_8_plant_colour WHERE plant = NEW.plant AND colour = NEW.colour);
  INSERT INTO garden_8_plant_location (plant, location) SELECT NEW.plant, NEW.location WHERE NOT EXISTS(SELECT 1
      FROM garden_8_plant_location WHERE plant = NEW.plant AND location = NEW.location);
  DELETE FROM unjoin_applied_c1ae47; END;
SAVEPOINT s; CREATE TRIGGER "unjoin garden_8 update" AFTER UPDATE ON garden_8 WHEN (OLD.location, OLD.plant,
    OLD.colour) IS NOT (NEW.location, NEW.plant, NEW.colour) BEGIN
  INSERT INTO unjoin_applied_c1ae47 VALUES ('following');
  INSERT INTO garden_8_plant_colour (plant, colour) SELECT NEW.plant, NEW.colour WHERE NOT EXISTS(SELECT 1
      FROM garden_8_plant_colour WHERE plant = NEW.plant AND colour = NEW.colour);
  INSERT INTO garden_8_plant_location (plant, location) SELECT NEW.plant, NEW.location WHERE NOT EXISTS(SELECT 1
      FROM garden_8_plant_location WHERE plant = NEW.plant AND location = NEW.location);
  DELETE FROM garden_8_plant_location WHERE plant = OLD.plant AND location = OLD.location AND NOT EXISTS(SELECT 1
      FROM garden_8 WHERE plant = OLD.plant AND location = OLD.location);
  DELETE FROM garden_8_plant_colour WHERE plant = OLD.plant AND colour = OLD.colour AND NOT EXISTS(SELECT 1
      FROM garden_8 WHERE plant = OLD.plant AND colour = OLD.colour);
  DELETE FROM unjoin_applied_c1ae47; END;
SAVEPOINT s; CREATE TRIGGER "unjoin garden_8 delete" AFTER DELETE ON garden_8 BEGIN
  INSERT INTO unjoin_applied_c1ae47 VALUES ('following');
  DELETE FROM garden_8_plant_location WHERE plant = OLD.plant AND location = OLD.location AND NOT EXISTS(SELECT 1
      FROM garden_8 WHERE plant = OLD.plant AND location = OLD.location);
  DELETE FROM garden_8_plant_colour WHERE plant = OLD.plant AND colour = OLD.colour AND NOT EXISTS(SELECT 1
      FROM garden_8 WHERE plant = OLD.plant AND colour = OLD.colour);
  DELETE FROM unjoin_applied_c1ae47; END;
SAVEPOINT s; CREATE TRIGGER "unjoin plant_colour_scent insert" BEFORE INSERT ON plant_colour_scent
WHEN NOT EXISTS (SELECT 1 FROM unjoin_applied_c1ae47) BEGIN SELECT RAISE(ABORT,
    'unjoin: until finish, write to garden'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin plant_colour_scent update" BEFORE UPDATE OF plant, colour, scent
  ON plant_colour_scent WHEN NOT EXISTS (SELECT 1 FROM unjoin_applied_c1ae47) BEGIN SELECT RAISE(ABORT,
    'unjoin: until finish, write to garden'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin plant_colour_scent delete" BEFORE DELETE ON plant_colour_scent
WHEN NOT EXISTS (SELECT 1 FROM unjoin_applied_c1ae47) BEGIN SELECT RAISE(ABORT,
    'unjoin: until finish, write to garden'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin plant_location insert" BEFORE INSERT ON plant_location WHEN NOT EXISTS (SELECT 1
  FROM unjoin_applied_c1ae47) BEGIN SELECT RAISE(ABORT, 'unjoin: until finish, write to garden'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin plant_location update" BEFORE UPDATE OF plant, location ON plant_location
WHEN NOT EXISTS (SELECT 1 FROM unjoin_applied_c1ae47) BEGIN SELECT RAISE(ABORT,
    'unjoin: until finish, write to garden'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin plant_location delete" BEFORE DELETE ON plant_location WHEN NOT EXISTS (SELECT 1
  FROM unjoin_applied_c1ae47) BEGIN SELECT RAISE(ABORT, 'unjoin: until finish, write to garden'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin plant_colour insert" BEFORE INSERT ON plant_colour WHEN NOT EXISTS (SELECT 1
  FROM unjoin_applied_c1ae47) BEGIN SELECT RAISE(ABORT, 'unjoin: until finish, write to garden_10'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin plant_colour update" BEFORE UPDATE OF plant, colour ON plant_colour
WHEN NOT EXISTS (SELECT 1 FROM unjoin_applied_c1ae47) BEGIN SELECT RAISE(ABORT,
    'unjoin: until finish, write to garden_10'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin plant_colour delete" BEFORE DELETE ON plant_colour WHEN NOT EXISTS (SELECT 1
  FROM unjoin_applied_c1ae47) BEGIN SELECT RAISE(ABORT, 'unjoin: until finish, write to garden_10'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin garden_10_plant_location insert" BEFORE INSERT ON garden_10_plant_location
WHEN NOT EXISTS (SELECT 1 FROM unjoin_applied_c1ae47) BEGIN SELECT RAISE(ABORT,
    'unjoin: until finish, write to garden_10'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin garden_10_plant_location update" BEFORE UPDATE OF plant, location
  ON garden_10_plant_location WHEN NOT EXISTS (SELECT 1 FROM unjoin_applied_c1ae47) BEGIN SELECT RAISE(ABORT,
    'unjoin: until finish, write to garden_10'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin garden_10_plant_location delete" BEFORE DELETE ON garden_10_plant_location
WHEN NOT EXISTS (SELECT 1 FROM unjoin_applied_c1ae47) BEGIN SELECT RAISE(ABORT,
    'unjoin: until finish, write to garden_10'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin garden_8_plant_colour insert" BEFORE INSERT ON garden_8_plant_colour
WHEN NOT EXISTS (SELECT 1 FROM unjoin_applied_c1ae47) BEGIN SELECT RAISE(ABORT,
    'unjoin: until finish, write to garden_8'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin garden_8_plant_colour update" BEFORE UPDATE OF plant, colour ON
  garden_8_plant_colour WHEN NOT EXISTS (SELECT 1 FROM unjoin_applied_c1ae47) BEGIN SELECT RAISE(ABORT,
    'unjoin: until finish, write to garden_8'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin garden_8_plant_colour delete" BEFORE DELETE ON garden_8_plant_colour
WHEN NOT EXISTS (SELECT 1 FROM unjoin_applied_c1ae47) BEGIN SELECT RAISE(ABORT,
    'unjoin: until finish, write to garden_8'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin garden_8_plant_location insert" BEFORE INSERT ON garden_8_plant_location
WHEN NOT EXISTS (SELECT 1 FROM unjoin_applied_c1ae47) BEGIN SELECT RAISE(ABORT,
    'unjoin: until finish, write to garden_8'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin garden_8_plant_location update" BEFORE UPDATE OF plant, location
  ON garden_8_plant_location WHEN NOT EXISTS (SELECT 1 FROM unjoin_applied_c1ae47) BEGIN SELECT RAISE(ABORT,
    'unjoin: until finish, write to garden_8'); END;
SAVEPOINT s; CREATE TRIGGER "unjoin garden_8_plant_location delete" BEFORE DELETE ON garden_8_plant_location
WHEN NOT EXISTS (SELECT 1 FROM unjoin_applied_c1ae47) BEGIN SELECT RAISE(ABORT,
    'unjoin: until finish, write to garden_8'); END;

-- Roll everything back unless every step has run. [for shells]
SAVEPOINT s; INSERT OR ROLLBACK INTO unjoin_checks (complete)
SELECT count(*) = 13 AND (SELECT * FROM pragma_schema_version) >= max(version) + 42 FROM unjoin_checks;
COMMIT;

-- Part 2 of 2 undoes up.sql. It is one transaction even in a shell that carries on after an error, since a SAVEPOINT
-- opens one if need be. It leaves foreign keys off.
PRAGMA foreign_keys = OFF; PRAGMA cache_size = -200000; DROP TABLE IF EXISTS temp.unjoin_checks;
CREATE TEMP TABLE unjoin_checks (
  problem CHECK (json_extract('{}', 'unjoin: ' || problem) IS NULL), version, complete CHECK (complete));
BEGIN IMMEDIATE;
SAVEPOINT s; INSERT INTO unjoin_checks (version) VALUES ((SELECT * FROM pragma_schema_version));
SAVEPOINT s; INSERT INTO unjoin_checks (problem)
SELECT CASE WHEN foreign_keys THEN 'foreign keys are on; run this outside any transaction' END FROM pragma_foreign_keys;

-- The schema must be one that this was written for.
SAVEPOINT s; INSERT INTO unjoin_checks (problem) WITH facts (fact, side) AS (SELECT * FROM (VALUES
    ('table plant_colour_scent := CREATE TABLE plant_colour_scent ( plant TEXT NOT NULL, colour TEXT NOT NULL,
      scent TEXT NOT NULL, PRIMARY KEY (plant, colour, scent))', 1),
    ('table plant_location := CREATE TABLE plant_location (plant TEXT NOT NULL, location TEXT NOT NULL, PRIMARY
      KEY (plant, location))', 1),
    ('table plant_colour := CREATE TABLE plant_colour (plant TEXT NOT NULL, colour TEXT NOT NULL, PRIMARY KEY
      (plant, colour))', 1),
    ('table garden_10_plant_location := CREATE TABLE garden_10_plant_location ( plant TEXT NOT NULL, location
      TEXT NOT NULL, PRIMARY KEY (plant, location))', 1),
    ('table garden_8_plant_colour := CREATE TABLE garden_8_plant_colour ( plant TEXT NOT NULL, colour TEXT NOT
      NULL, PRIMARY KEY (plant, colour))', 1),
    ('table garden_8_plant_location := CREATE TABLE garden_8_plant_location ( plant TEXT NOT NULL, location TEXT
      NOT NULL, PRIMARY KEY (plant, location))', 1),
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
    'unjoin *' AND (tbl_name COLLATE NOCASE IN ('plant_colour_scent', 'plant_location', 'plant_colour',
        'garden_10_plant_location', 'garden_8_plant_colour', 'garden_8_plant_location') OR rootpage = 0
      AND lower(sql) || ' ' GLOB '*[^a-z0-9_]plant_colour_scent[^a-z0-9_]*' OR rootpage = 0 AND lower(sql) || ' ' GLOB
      '*[^a-z0-9_]plant_location[^a-z0-9_]*' OR rootpage = 0 AND lower(sql) || ' ' GLOB
      '*[^a-z0-9_]plant_colour[^a-z0-9_]*' OR rootpage = 0 AND lower(sql) || ' ' GLOB
      '*[^a-z0-9_]garden_10_plant_location[^a-z0-9_]*' OR rootpage = 0 AND lower(sql) || ' ' GLOB
      '*[^a-z0-9_]garden_8_plant_colour[^a-z0-9_]*' OR rootpage = 0 AND lower(sql) || ' ' GLOB
      '*[^a-z0-9_]garden_8_plant_location[^a-z0-9_]*')
  UNION SELECT 'foreign key from ' || name, 2 FROM sqlite_master, pragma_foreign_key_list(name) WHERE rootpage > 0
    AND "table" COLLATE NOCASE IN ('plant_colour_scent', 'plant_location', 'plant_colour', 'garden_10_plant_location',
      'garden_8_plant_colour', 'garden_8_plant_location'))
SELECT 'the database ' || group_concat(CASE sides WHEN 1 THEN 'lacks the planned ' WHEN 2 THEN 'has an unplanned '
    ELSE 'has a different ' END || fact, ', and ') || '; undo those changes first' FROM (SELECT substr(fact, 1,
      instr(fact || ' := ', ' := ') - 1) AS fact, sum(DISTINCT sides) AS sides FROM (SELECT min(fact) AS fact,
      sum(DISTINCT side) AS sides FROM facts GROUP BY replace(replace(replace(replace(replace(fact, ' ', ''), char(9),
        ''), char(10), ''), char(13), ''), '"', '')) AS f WHERE sides IN (1, 2) GROUP BY 1) AS f;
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

-- Every row is accounted for, so the old tables can go.
SAVEPOINT s; DROP TABLE garden_8_plant_location; SAVEPOINT s; DROP TABLE garden_8_plant_colour;
SAVEPOINT s; DROP TABLE garden_10_plant_location; SAVEPOINT s; DROP TABLE plant_colour;
SAVEPOINT s; DROP TABLE plant_location; SAVEPOINT s; DROP TABLE plant_colour_scent;
SAVEPOINT s; DROP INDEX garden_by_plant_colour_scent; SAVEPOINT s; DROP INDEX garden_by_plant_location;
SAVEPOINT s; DROP INDEX garden_10_by_plant_location; SAVEPOINT s; DROP INDEX garden_10_by_plant_colour;
SAVEPOINT s; DROP INDEX garden_8_by_plant_location; SAVEPOINT s; DROP INDEX garden_8_by_plant_colour;

-- Roll everything back unless every step has run. [for shells]
SAVEPOINT s; INSERT OR ROLLBACK INTO unjoin_checks (complete)
SELECT count(*) = 3 AND (SELECT * FROM pragma_schema_version) >= max(version) + 40 FROM unjoin_checks;
COMMIT;
