-- Restores garden, garden_10 and garden_8 on DuckDB. It is one transaction, which changes nothing
-- unless every check passes, even in a shell that carries on after errors. Not every error need abort
-- a transaction, so each check that passes leaves a row, and the last one counts them. COMMIT reports
-- success either way.
BEGIN;
CREATE OR REPLACE TEMP TABLE temp."unjoin passed" (passed BOOLEAN);

-- The schema must be the one that up.sql left: anything added to it would be lost or broken.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN (SELECT count(*) = 22 AND count(CASE WHEN item IN (
  'garden_10_plant_location location VARCHAR false false',
  'garden_10_plant_location plant VARCHAR false false',
  'garden_8_plant_colour colour VARCHAR false false',
  'garden_8_plant_colour plant VARCHAR false false',
  'garden_8_plant_location location VARCHAR false false',
  'garden_8_plant_location plant VARCHAR false false',
  'plant_colour colour VARCHAR false false',
  'plant_colour plant VARCHAR false false',
  'plant_colour_scent colour VARCHAR false false',
  'plant_colour_scent plant VARCHAR false false',
  'plant_colour_scent scent VARCHAR false false',
  'plant_location location VARCHAR false false',
  'plant_location plant VARCHAR false false',
  'table garden_10_plant_location',
  'table garden_8_plant_colour',
  'table garden_8_plant_location',
  'table plant_colour',
  'table plant_colour_scent',
  'table plant_location',
  'view garden',
  'view garden_10',
  'view garden_8'
) THEN 1 END) = 22 FROM (
SELECT translate(concat_ws(' ', table_name, column_name, data_type, is_nullable, coalesce(column_default, 'NULL') <> 'NULL', comment), chr(10) || chr(13), ' ') AS item FROM duckdb_columns()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || table_name) IN (lower('main.garden_10_plant_location'), lower('main.garden_8_plant_colour'), lower('main.garden_8_plant_location'), lower('main.plant_colour'), lower('main.plant_colour_scent'), lower('main.plant_location')))
UNION
SELECT translate(concat_ws(' ', 'table', table_name, comment), chr(10) || chr(13), ' ') AS item FROM duckdb_tables()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || table_name) IN (lower('main.garden'), lower('main.garden_10'), lower('main.garden_10_plant_location'), lower('main.garden_8'), lower('main.garden_8_plant_colour'), lower('main.garden_8_plant_location'), lower('main.plant_colour'), lower('main.plant_colour_scent'), lower('main.plant_location')))
UNION
SELECT translate(replace(sql, '"', ''), chr(10) || chr(13), ' ') AS item FROM duckdb_tables()
  WHERE database_name = current_database() AND (false)
UNION
SELECT translate('index ' || index_name, chr(10) || chr(13), ' ') AS item FROM duckdb_indexes()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || table_name) IN (lower('main.garden'), lower('main.garden_10'), lower('main.garden_10_plant_location'), lower('main.garden_8'), lower('main.garden_8_plant_colour'), lower('main.garden_8_plant_location'), lower('main.plant_colour'), lower('main.plant_colour_scent'), lower('main.plant_location')))
UNION
SELECT translate('trigger ' || trigger_name, chr(10) || chr(13), ' ') AS item FROM duckdb_triggers()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || table_name) IN (lower('main.garden'), lower('main.garden_10'), lower('main.garden_10_plant_location'), lower('main.garden_8'), lower('main.garden_8_plant_colour'), lower('main.garden_8_plant_location'), lower('main.plant_colour'), lower('main.plant_colour_scent'), lower('main.plant_location')))
UNION
SELECT translate('view ' || view_name, chr(10) || chr(13), ' ') AS item FROM duckdb_views()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || view_name) IN (lower('main.garden'), lower('main.garden_10'), lower('main.garden_10_plant_location'), lower('main.garden_8'), lower('main.garden_8_plant_colour'), lower('main.garden_8_plant_location'), lower('main.plant_colour'), lower('main.plant_colour_scent'), lower('main.plant_location')))
) AS found) AND NOT EXISTS (
SELECT translate('view ' || view_name, chr(10) || chr(13), ' ') AS item FROM duckdb_views()
  WHERE database_name = current_database() AND (NOT internal AND regexp_matches(sql, '(?i)\b(FROM|JOIN|INTO|UPDATE) (\S+\.)?"?(garden_10_plant_location|garden_8_plant_colour|garden_8_plant_location|plant_colour|plant_colour_scent|plant_location)\W') AND NOT lower(schema_name || '.' || view_name) IN (lower('main.garden'), lower('main.garden_10'), lower('main.garden_10_plant_location'), lower('main.garden_8'), lower('main.garden_8_plant_colour'), lower('main.garden_8_plant_location'), lower('main.plant_colour'), lower('main.plant_colour_scent'), lower('main.plant_location')))
UNION
SELECT translate('key from ' || table_name, chr(10) || chr(13), ' ') AS item FROM duckdb_constraints()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || referenced_table) IN (lower('main.garden'), lower('main.garden_10'), lower('main.garden_10_plant_location'), lower('main.garden_8'), lower('main.garden_8_plant_colour'), lower('main.garden_8_plant_location'), lower('main.plant_colour'), lower('main.plant_colour_scent'), lower('main.plant_location')) AND NOT lower(schema_name || '.' || table_name) IN (lower('main.garden'), lower('main.garden_10'), lower('main.garden_10_plant_location'), lower('main.garden_8'), lower('main.garden_8_plant_colour'), lower('main.garden_8_plant_location'), lower('main.plant_colour'), lower('main.plant_colour_scent'), lower('main.plant_location')))
)
THEN true ELSE error('unjoin: the tables behind garden, garden_10 and garden_8 are not as the migration left them, or something new uses them; undo those changes first') END;

-- The view garden makes way for the table.
DROP VIEW "garden";

-- The view garden_10 makes way for the table.
DROP VIEW "garden_10";

-- The view garden_8 makes way for the table.
DROP VIEW "garden_8";

-- garden as it was defined, with the rows that the view has now.
CREATE TABLE garden("location" VARCHAR NOT NULL, plant VARCHAR NOT NULL, colour VARCHAR NOT NULL, scent VARCHAR NOT NULL);
INSERT INTO "garden" (
  "location",
  "plant",
  "colour",
  "scent"
)
SELECT
  "plant_location"."location",
  "plant_location"."plant",
  "plant_colour_scent"."colour",
  "plant_colour_scent"."scent"
FROM "plant_location"
JOIN "plant_colour_scent"
  ON "plant_colour_scent"."plant" = "plant_location"."plant";

-- Prove that garden is the join of the new tables, value for value.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN NOT EXISTS(
  SELECT
    1
  FROM (
    SELECT
      "garden"."location",
      "garden"."plant",
      "garden"."colour",
      "garden"."scent",
      0 AS "side"
    FROM "garden"
    UNION ALL
    SELECT
      "plant_location"."location",
      "plant_location"."plant",
      "plant_colour_scent"."colour",
      "plant_colour_scent"."scent",
      1
    FROM "plant_location"
    JOIN "plant_colour_scent"
      ON "plant_colour_scent"."plant" = "plant_location"."plant"
  ) AS "both"
  GROUP BY
    "both"."location",
    "both"."plant",
    "both"."colour",
    "both"."scent"
  HAVING
    (
      SUM("both"."side") * 2
    ) <> COUNT(*)
)
THEN true ELSE error('unjoin: garden cannot hold the rows that the view has now; correct them and revert again') END;

-- garden_10 as it was defined, with the rows that the view has now.
CREATE TABLE garden_10("location" VARCHAR NOT NULL, plant VARCHAR NOT NULL, colour VARCHAR NOT NULL);
INSERT INTO "garden_10" (
  "location",
  "plant",
  "colour"
)
SELECT
  "garden_10_plant_location"."location",
  "garden_10_plant_location"."plant",
  "plant_colour"."colour"
FROM "garden_10_plant_location"
JOIN "plant_colour"
  ON "plant_colour"."plant" = "garden_10_plant_location"."plant";

-- Prove that garden_10 is the join of the new tables, value for value.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN NOT EXISTS(
  SELECT
    1
  FROM (
    SELECT
      "garden_10"."location",
      "garden_10"."plant",
      "garden_10"."colour",
      0 AS "side"
    FROM "garden_10"
    UNION ALL
    SELECT
      "garden_10_plant_location"."location",
      "garden_10_plant_location"."plant",
      "plant_colour"."colour",
      1
    FROM "garden_10_plant_location"
    JOIN "plant_colour"
      ON "plant_colour"."plant" = "garden_10_plant_location"."plant"
  ) AS "both"
  GROUP BY
    "both"."location",
    "both"."plant",
    "both"."colour"
  HAVING
    (
      SUM("both"."side") * 2
    ) <> COUNT(*)
)
THEN true ELSE error('unjoin: garden_10 cannot hold the rows that the view has now; correct them and revert again') END;

-- garden_8 as it was defined, with the rows that the view has now.
CREATE TABLE garden_8("location" VARCHAR NOT NULL, plant VARCHAR NOT NULL, colour VARCHAR NOT NULL);
INSERT INTO "garden_8" (
  "location",
  "plant",
  "colour"
)
SELECT
  "garden_8_plant_location"."location",
  "garden_8_plant_location"."plant",
  "garden_8_plant_colour"."colour"
FROM "garden_8_plant_location"
JOIN "garden_8_plant_colour"
  ON "garden_8_plant_colour"."plant" = "garden_8_plant_location"."plant";

-- Prove that garden_8 is the join of the new tables, value for value.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN NOT EXISTS(
  SELECT
    1
  FROM (
    SELECT
      "garden_8"."location",
      "garden_8"."plant",
      "garden_8"."colour",
      0 AS "side"
    FROM "garden_8"
    UNION ALL
    SELECT
      "garden_8_plant_location"."location",
      "garden_8_plant_location"."plant",
      "garden_8_plant_colour"."colour",
      1
    FROM "garden_8_plant_location"
    JOIN "garden_8_plant_colour"
      ON "garden_8_plant_colour"."plant" = "garden_8_plant_location"."plant"
  ) AS "both"
  GROUP BY
    "both"."location",
    "both"."plant",
    "both"."colour"
  HAVING
    (
      SUM("both"."side") * 2
    ) <> COUNT(*)
)
THEN true ELSE error('unjoin: garden_8 cannot hold the rows that the view has now; correct them and revert again') END;

-- garden has no place for a row of plant_colour_scent that the view does not show.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN NOT EXISTS(
  SELECT
    1
  FROM "plant_colour_scent"
  WHERE
    NOT EXISTS(
      SELECT
        1
      FROM "plant_location"
      WHERE
        "plant_location"."plant" = "plant_colour_scent"."plant"
    )
)
THEN true ELSE error('unjoin: plant_colour_scent has rows that are in no row of garden, and reverting would lose them; delete them, or add rows to garden that use them') END;

-- garden has no place for a row of plant_location that the view does not show.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN NOT EXISTS(
  SELECT
    1
  FROM "plant_location"
  WHERE
    NOT EXISTS(
      SELECT
        1
      FROM "plant_colour_scent"
      WHERE
        "plant_colour_scent"."plant" = "plant_location"."plant"
    )
)
THEN true ELSE error('unjoin: plant_location has rows that are in no row of garden, and reverting would lose them; delete them, or add rows to garden that use them') END;

-- garden_10 has no place for a row of plant_colour that the view does not show.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN NOT EXISTS(
  SELECT
    1
  FROM "plant_colour"
  WHERE
    NOT EXISTS(
      SELECT
        1
      FROM "garden_10_plant_location"
      WHERE
        "garden_10_plant_location"."plant" = "plant_colour"."plant"
    )
)
THEN true ELSE error('unjoin: plant_colour has rows that are in no row of garden_10, and reverting would lose them; delete them, or add rows to garden_10 that use them') END;

-- garden_10 has no place for a row of garden_10_plant_location that the view does not show.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN NOT EXISTS(
  SELECT
    1
  FROM "garden_10_plant_location"
  WHERE
    NOT EXISTS(
      SELECT
        1
      FROM "plant_colour"
      WHERE
        "plant_colour"."plant" = "garden_10_plant_location"."plant"
    )
)
THEN true ELSE error('unjoin: garden_10_plant_location has rows that are in no row of garden_10, and reverting would lose them; delete them, or add rows to garden_10 that use them') END;

-- garden_8 has no place for a row of garden_8_plant_colour that the view does not show.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN NOT EXISTS(
  SELECT
    1
  FROM "garden_8_plant_colour"
  WHERE
    NOT EXISTS(
      SELECT
        1
      FROM "garden_8_plant_location"
      WHERE
        "garden_8_plant_location"."plant" = "garden_8_plant_colour"."plant"
    )
)
THEN true ELSE error('unjoin: garden_8_plant_colour has rows that are in no row of garden_8, and reverting would lose them; delete them, or add rows to garden_8 that use them') END;

-- garden_8 has no place for a row of garden_8_plant_location that the view does not show.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN NOT EXISTS(
  SELECT
    1
  FROM "garden_8_plant_location"
  WHERE
    NOT EXISTS(
      SELECT
        1
      FROM "garden_8_plant_colour"
      WHERE
        "garden_8_plant_colour"."plant" = "garden_8_plant_location"."plant"
    )
)
THEN true ELSE error('unjoin: garden_8_plant_location has rows that are in no row of garden_8, and reverting would lose them; delete them, or add rows to garden_8 that use them') END;

-- Every row is accounted for, so the new tables can go.
DROP TABLE "garden_8_plant_location";
DROP TABLE "garden_8_plant_colour";
DROP TABLE "garden_10_plant_location";
DROP TABLE "plant_colour";
DROP TABLE "plant_location";
DROP TABLE "plant_colour_scent";

-- Every object must now be in place.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN (SELECT count(*) = 3 AND count(CASE WHEN item IN (
  'CREATE TABLE garden("location" VARCHAR NOT NULL, plant VARCHAR NOT NULL, colour VARCHAR NOT NULL, scent VARCHAR NOT NULL);',
  'CREATE TABLE garden_10("location" VARCHAR NOT NULL, plant VARCHAR NOT NULL, colour VARCHAR NOT NULL);',
  'CREATE TABLE garden_8("location" VARCHAR NOT NULL, plant VARCHAR NOT NULL, colour VARCHAR NOT NULL);'
) THEN 1 END) = 3 FROM (
SELECT translate(concat_ws(' ', sql, comment), chr(10) || chr(13), ' ') AS item FROM duckdb_tables()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || table_name) IN (lower('main.garden'), lower('main.garden_10'), lower('main.garden_10_plant_location'), lower('main.garden_8'), lower('main.garden_8_plant_colour'), lower('main.garden_8_plant_location'), lower('main.plant_colour'), lower('main.plant_colour_scent'), lower('main.plant_location')))
UNION
SELECT translate(concat_ws(' ', sql, comment), chr(10) || chr(13), ' ') AS item FROM duckdb_indexes()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || table_name) IN (lower('main.garden'), lower('main.garden_10'), lower('main.garden_10_plant_location'), lower('main.garden_8'), lower('main.garden_8_plant_colour'), lower('main.garden_8_plant_location'), lower('main.plant_colour'), lower('main.plant_colour_scent'), lower('main.plant_location')))
UNION
SELECT translate(sql, chr(10) || chr(13), ' ') AS item FROM duckdb_triggers()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || table_name) IN (lower('main.garden'), lower('main.garden_10'), lower('main.garden_10_plant_location'), lower('main.garden_8'), lower('main.garden_8_plant_colour'), lower('main.garden_8_plant_location'), lower('main.plant_colour'), lower('main.plant_colour_scent'), lower('main.plant_location')))
UNION
SELECT translate(concat_ws(' ', table_name, column_name, comment), chr(10) || chr(13), ' ') AS item FROM duckdb_columns()
  WHERE database_name = current_database() AND (comment IS NOT NULL AND lower(schema_name || '.' || table_name) IN (lower('main.garden'), lower('main.garden_10'), lower('main.garden_10_plant_location'), lower('main.garden_8'), lower('main.garden_8_plant_colour'), lower('main.garden_8_plant_location'), lower('main.plant_colour'), lower('main.plant_colour_scent'), lower('main.plant_location')))
UNION
SELECT translate(sql, chr(10) || chr(13), ' ') AS item FROM duckdb_views()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || view_name) IN (lower('main.garden'), lower('main.garden_10'), lower('main.garden_10_plant_location'), lower('main.garden_8'), lower('main.garden_8_plant_colour'), lower('main.garden_8_plant_location'), lower('main.plant_colour'), lower('main.plant_colour_scent'), lower('main.plant_location')))
) AS found)
THEN true ELSE error('unjoin: an earlier step failed; see its error') END;

-- Commit only if every check has passed.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN (SELECT count(*) FROM temp."unjoin passed") = 11
THEN true ELSE error('unjoin: a check failed, so all is rolled back') END;
DROP TABLE temp."unjoin passed";
COMMIT;
