-- Applies the changes to garden, garden_10, garden_8 and garden_as_printed on SQLite. The old tables work as before. It
-- is one transaction even in a shell that carries on after an error, since a SAVEPOINT opens one if need be.
PRAGMA cache_size = -200000; DROP TABLE IF EXISTS temp.unjoin_checks;
CREATE TEMP TABLE unjoin_checks (
  problem CHECK (json_extract('{}', 'unjoin: ' || problem) IS NULL), version, complete CHECK (complete));
BEGIN IMMEDIATE;
SAVEPOINT s; INSERT INTO unjoin_checks (version) VALUES ((SELECT * FROM pragma_schema_version));

-- The schema must be one that this was written for.
SAVEPOINT s; INSERT INTO unjoin_checks (problem) WITH facts (fact, side) AS (SELECT * FROM (VALUES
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
      'garden_as_printed'))
SELECT 'the database ' || group_concat(CASE sides WHEN 1 THEN 'lacks the planned ' WHEN 2 THEN 'has an unplanned '
    ELSE 'has a different ' END || fact, ', and ') || '; make the schemas agree, or plan again' FROM
  (SELECT substr(fact, 1, instr(fact || ' := ', ' := ') - 1) AS fact, sum(DISTINCT sides) AS sides
  FROM (SELECT min(fact) AS fact, sum(DISTINCT side) AS sides FROM facts GROUP BY
      replace(replace(replace(replace(replace(fact, ' ', ''), char(9), ''), char(10), ''), char(13), ''), '"', '')) AS
    f WHERE sides IN (1, 2) GROUP BY 1) AS f;

-- This table shows that the migration is applied.
SAVEPOINT s; CREATE TABLE unjoin_applied_c1ae47 (what TEXT);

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
SELECT count(*) = 5 AND (SELECT * FROM pragma_schema_version) >= max(version) + 40 FROM unjoin_checks;
COMMIT;
