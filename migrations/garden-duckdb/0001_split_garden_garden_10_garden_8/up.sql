-- Splits garden, garden_10 and garden_8 on DuckDB. It is one transaction, which changes nothing unless
-- every check passes, even in a shell that carries on after errors. Not every error need abort a
-- transaction, so each check that passes leaves a row, and the last one counts them. COMMIT reports
-- success either way.
BEGIN;
CREATE OR REPLACE TEMP TABLE temp."unjoin passed" (passed BOOLEAN);

-- The schema must be the one that was planned on.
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
UNION
SELECT translate(sql, chr(10) || chr(13), ' ') AS item FROM duckdb_views()
  WHERE database_name = current_database() AND (NOT internal AND regexp_matches(sql, '(?i)\W(garden|garden_10|garden_8)\W'))
UNION
SELECT translate(sql, chr(10) || chr(13), ' ') AS item FROM duckdb_triggers()
  WHERE database_name = current_database() AND (regexp_matches(sql, '(?i)\W(garden|garden_10|garden_8)\W'))
UNION
SELECT translate('key from ' || table_name, chr(10) || chr(13), ' ') AS item FROM duckdb_constraints()
  WHERE database_name = current_database() AND (lower(schema_name || '.' || referenced_table) IN (lower('main.garden'), lower('main.garden_10'), lower('main.garden_10_plant_location'), lower('main.garden_8'), lower('main.garden_8_plant_colour'), lower('main.garden_8_plant_location'), lower('main.plant_colour'), lower('main.plant_colour_scent'), lower('main.plant_location')) AND NOT lower(schema_name || '.' || table_name) IN (lower('main.garden'), lower('main.garden_10'), lower('main.garden_10_plant_location'), lower('main.garden_8'), lower('main.garden_8_plant_colour'), lower('main.garden_8_plant_location'), lower('main.plant_colour'), lower('main.plant_colour_scent'), lower('main.plant_location')))
) AS found)
THEN true ELSE error('unjoin: garden, garden_10 and garden_8, or something that depends on it, is not as it was when this migration was planned, or a new table''s name is taken; plan again') END;

-- plant_colour_scent: one row for each plant, colour and scent.
CREATE TABLE "plant_colour_scent" (
  "plant" VARCHAR NOT NULL,
  "colour" VARCHAR NOT NULL,
  "scent" VARCHAR NOT NULL,
  PRIMARY KEY ("plant", "colour", "scent")
);

-- plant_location: one row for each plant and location.
CREATE TABLE "plant_location" (
  "plant" VARCHAR NOT NULL,
  "location" VARCHAR NOT NULL,
  PRIMARY KEY ("plant", "location")
);

-- Fill plant_colour_scent.
INSERT INTO "plant_colour_scent" (
  "plant",
  "colour",
  "scent"
)
SELECT
  "garden"."plant",
  "garden"."colour",
  "garden"."scent"
FROM "garden"
WHERE
  "garden"."rowid" IN (
    SELECT
      MIN("garden"."rowid") AS "id"
    FROM "garden"
    GROUP BY
      "garden"."plant",
      "garden"."colour",
      "garden"."scent"
  )
ORDER BY
  "garden"."rowid";

-- Fill plant_location.
INSERT INTO "plant_location" (
  "plant",
  "location"
)
SELECT
  "garden"."plant",
  "garden"."location"
FROM "garden"
WHERE
  "garden"."rowid" IN (
    SELECT
      MIN("garden"."rowid") AS "id"
    FROM "garden"
    GROUP BY
      "garden"."plant",
      "garden"."location"
  )
ORDER BY
  "garden"."rowid";

-- Prove that the join of the new tables is garden, value for value.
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
THEN true ELSE error('unjoin: the rows of garden no longer fit the plan; plan again') END;

-- plant_colour: one row for each plant and colour.
CREATE TABLE "plant_colour" (
  "plant" VARCHAR NOT NULL,
  "colour" VARCHAR NOT NULL,
  PRIMARY KEY ("plant", "colour")
);

-- garden_10_plant_location: one row for each plant and location.
CREATE TABLE "garden_10_plant_location" (
  "plant" VARCHAR NOT NULL,
  "location" VARCHAR NOT NULL,
  PRIMARY KEY ("plant", "location")
);

-- Fill plant_colour.
INSERT INTO "plant_colour" (
  "plant",
  "colour"
)
SELECT
  "garden_10"."plant",
  "garden_10"."colour"
FROM "garden_10"
WHERE
  "garden_10"."rowid" IN (
    SELECT
      MIN("garden_10"."rowid") AS "id"
    FROM "garden_10"
    GROUP BY
      "garden_10"."plant",
      "garden_10"."colour"
  )
ORDER BY
  "garden_10"."rowid";

-- Fill garden_10_plant_location.
INSERT INTO "garden_10_plant_location" (
  "plant",
  "location"
)
SELECT
  "garden_10"."plant",
  "garden_10"."location"
FROM "garden_10"
WHERE
  "garden_10"."rowid" IN (
    SELECT
      MIN("garden_10"."rowid") AS "id"
    FROM "garden_10"
    GROUP BY
      "garden_10"."plant",
      "garden_10"."location"
  )
ORDER BY
  "garden_10"."rowid";

-- Prove that the join of the new tables is garden_10, value for value.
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
THEN true ELSE error('unjoin: the rows of garden_10 no longer fit the plan; plan again') END;

-- garden_8_plant_colour: one row for each plant and colour.
CREATE TABLE "garden_8_plant_colour" (
  "plant" VARCHAR NOT NULL,
  "colour" VARCHAR NOT NULL,
  PRIMARY KEY ("plant", "colour")
);

-- garden_8_plant_location: one row for each plant and location.
CREATE TABLE "garden_8_plant_location" (
  "plant" VARCHAR NOT NULL,
  "location" VARCHAR NOT NULL,
  PRIMARY KEY ("plant", "location")
);

-- Fill garden_8_plant_colour.
INSERT INTO "garden_8_plant_colour" (
  "plant",
  "colour"
)
SELECT
  "garden_8"."plant",
  "garden_8"."colour"
FROM "garden_8"
WHERE
  "garden_8"."rowid" IN (
    SELECT
      MIN("garden_8"."rowid") AS "id"
    FROM "garden_8"
    GROUP BY
      "garden_8"."plant",
      "garden_8"."colour"
  )
ORDER BY
  "garden_8"."rowid";

-- Fill garden_8_plant_location.
INSERT INTO "garden_8_plant_location" (
  "plant",
  "location"
)
SELECT
  "garden_8"."plant",
  "garden_8"."location"
FROM "garden_8"
WHERE
  "garden_8"."rowid" IN (
    SELECT
      MIN("garden_8"."rowid") AS "id"
    FROM "garden_8"
    GROUP BY
      "garden_8"."plant",
      "garden_8"."location"
  )
ORDER BY
  "garden_8"."rowid";

-- Prove that the join of the new tables is garden_8, value for value.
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
THEN true ELSE error('unjoin: the rows of garden_8 no longer fit the plan; plan again') END;

-- Every row is accounted for, so the old tables can go.
DROP TABLE "garden_8";
DROP TABLE "garden_10";
DROP TABLE "garden";

-- garden lives on as a view with the same columns and rows.
CREATE VIEW "garden" AS
SELECT
  "plant_location"."location" AS "location",
  "plant_location"."plant" AS "plant",
  "plant_colour_scent"."colour" AS "colour",
  "plant_colour_scent"."scent" AS "scent"
FROM "plant_location"
JOIN "plant_colour_scent"
  ON "plant_colour_scent"."plant" = "plant_location"."plant";

-- garden_10 lives on as a view with the same columns and rows.
CREATE VIEW "garden_10" AS
SELECT
  "garden_10_plant_location"."location" AS "location",
  "garden_10_plant_location"."plant" AS "plant",
  "plant_colour"."colour" AS "colour"
FROM "garden_10_plant_location"
JOIN "plant_colour"
  ON "plant_colour"."plant" = "garden_10_plant_location"."plant";

-- garden_8 lives on as a view with the same columns and rows.
CREATE VIEW "garden_8" AS
SELECT
  "garden_8_plant_location"."location" AS "location",
  "garden_8_plant_location"."plant" AS "plant",
  "garden_8_plant_colour"."colour" AS "colour"
FROM "garden_8_plant_location"
JOIN "garden_8_plant_colour"
  ON "garden_8_plant_colour"."plant" = "garden_8_plant_location"."plant";

-- Every object must now be in place.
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
) AS found)
THEN true ELSE error('unjoin: an earlier step failed; see its error') END;

-- Commit only if every check has passed.
INSERT INTO temp."unjoin passed" SELECT CASE WHEN (SELECT count(*) FROM temp."unjoin passed") = 5
THEN true ELSE error('unjoin: a check failed, so all is rolled back') END;
DROP TABLE temp."unjoin passed";
COMMIT;
