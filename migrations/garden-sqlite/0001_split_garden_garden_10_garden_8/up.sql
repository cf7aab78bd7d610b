-- Splits garden, garden_10 and garden_8 on SQLite. It is one transaction, which changes nothing unless
-- every check passes, even in a shell that carries on after errors: a SAVEPOINT before each write
-- opens a transaction if an error has ended ours, each check that passes leaves a row, and the last
-- INSERT rolls everything back unless all those rows are there. It leaves PRAGMA foreign_keys off for
-- the connection that runs it.
PRAGMA foreign_keys = OFF;
PRAGMA legacy_alter_table = ON;
PRAGMA cache_size = -200000;
DROP TABLE IF EXISTS temp."unjoin passed 1";
DROP TABLE IF EXISTS temp."unjoin gate";
CREATE TEMP TABLE "unjoin passed 1" (
  step INTEGER PRIMARY KEY,
  holds,
  CONSTRAINT "unjoin: foreign keys could not be turned off; run this outside any transaction" CHECK (step <> 1 OR holds IS 1),
  CONSTRAINT "unjoin: garden, garden_10 and garden_8, or something that depends on it, is not as it was when this migration was planned, or a new table's name is taken; plan again" CHECK (step <> 2 OR holds IS 1),
  CONSTRAINT "unjoin: the rows of garden no longer fit the plan; plan again" CHECK (step <> 3 OR holds IS 1),
  CONSTRAINT "unjoin: the rows of garden_10 no longer fit the plan; plan again" CHECK (step <> 4 OR holds IS 1),
  CONSTRAINT "unjoin: the rows of garden_8 no longer fit the plan; plan again" CHECK (step <> 5 OR holds IS 1),
  CONSTRAINT "unjoin: an earlier step failed; see its error" CHECK (step <> 6 OR holds IS 1)
);
CREATE TEMP TABLE "unjoin gate" (passed CONSTRAINT "unjoin: a check failed, so all is rolled back" CHECK (passed = 6));
BEGIN IMMEDIATE;

-- With foreign keys on, DROP TABLE would empty the tables that cascade from it.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 1, (SELECT foreign_keys FROM pragma_foreign_keys) = 0 AND (SELECT * FROM pragma_legacy_alter_table) = 1;

-- The schema must be the one that was planned on.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 2, (SELECT count(*) = 3 AND count(CASE WHEN item IN (
  'CREATE TABLE garden (location TEXT NOT NULL, plant TEXT NOT NULL, colour TEXT NOT NULL, scent TEXT NOT NULL)',
  'CREATE TABLE garden_10 (location TEXT NOT NULL, plant TEXT NOT NULL, colour TEXT NOT NULL)',
  'CREATE TABLE garden_8 (location TEXT NOT NULL, plant TEXT NOT NULL, colour TEXT NOT NULL)'
) THEN 1 END) = 3 FROM (
SELECT trim(replace(replace(m.sql, char(13), ''), char(10), ' '), '; ') AS item FROM main.sqlite_master AS m WHERE m.sql NOT NULL AND (m.tbl_name COLLATE NOCASE IN ('garden', 'garden_10', 'garden_10_plant_location', 'garden_8', 'garden_8_plant_colour', 'garden_8_plant_location', 'plant_colour', 'plant_colour_scent', 'plant_location') OR m.tbl_name GLOB 'unjoin old *'
  OR (m.type = 'table' AND EXISTS (SELECT 1 FROM pragma_foreign_key_list(m.name) WHERE "table" COLLATE NOCASE IN ('garden', 'garden_10', 'garden_8')))
  OR (m.rootpage = 0 AND EXISTS (SELECT 1 FROM (VALUES ('*[^a-z0-9_]garden[^a-z0-9_]*'), ('*[^a-z0-9_]garden_10[^a-z0-9_]*'), ('*[^a-z0-9_]garden_8[^a-z0-9_]*')) WHERE lower(m.sql) || ' ' GLOB column1)))
) AS found);

-- Set the outgoing tables aside, under names that exist only inside this transaction.
SAVEPOINT unjoin;
ALTER TABLE "garden_8" RENAME TO "unjoin old garden_8";
SAVEPOINT unjoin;
ALTER TABLE "garden_10" RENAME TO "unjoin old garden_10";
SAVEPOINT unjoin;
ALTER TABLE "garden" RENAME TO "unjoin old garden";

-- plant_colour_scent: one row for each plant, colour and scent.
SAVEPOINT unjoin;
CREATE TABLE "plant_colour_scent" (
  plant TEXT NOT NULL,
  colour TEXT NOT NULL,
  scent TEXT NOT NULL,
  PRIMARY KEY ("plant", "colour", "scent")
);

-- plant_location: one row for each plant and location.
SAVEPOINT unjoin;
CREATE TABLE "plant_location" (
  plant TEXT NOT NULL,
  location TEXT NOT NULL,
  PRIMARY KEY ("plant", "location")
);

-- Fill plant_colour_scent.
SAVEPOINT unjoin;
INSERT INTO "plant_colour_scent" (
  "plant",
  "colour",
  "scent"
)
SELECT
  "garden"."plant",
  "garden"."colour",
  "garden"."scent"
FROM "unjoin old garden" AS "garden"
WHERE
  "garden"."rowid" IN (
    SELECT
      MIN("garden"."rowid") AS "id"
    FROM "unjoin old garden" AS "garden"
    GROUP BY
      "garden"."plant",
      "garden"."colour",
      "garden"."scent"
  )
ORDER BY
  "garden"."rowid";

-- Fill plant_location.
SAVEPOINT unjoin;
INSERT INTO "plant_location" (
  "plant",
  "location"
)
SELECT
  "garden"."plant",
  "garden"."location"
FROM "unjoin old garden" AS "garden"
WHERE
  "garden"."rowid" IN (
    SELECT
      MIN("garden"."rowid") AS "id"
    FROM "unjoin old garden" AS "garden"
    GROUP BY
      "garden"."plant",
      "garden"."location"
  )
ORDER BY
  "garden"."rowid";

-- Prove that the join of the new tables is garden, value for value.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 3, NOT EXISTS(
  SELECT
    1
  FROM (
    SELECT
      "garden"."location",
      "garden"."plant",
      "garden"."colour",
      "garden"."scent",
      0 AS "side"
    FROM "unjoin old garden" AS "garden"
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
);

-- plant_colour: one row for each plant and colour.
SAVEPOINT unjoin;
CREATE TABLE "plant_colour" (
  plant TEXT NOT NULL,
  colour TEXT NOT NULL,
  PRIMARY KEY ("plant", "colour")
);

-- garden_10_plant_location: one row for each plant and location.
SAVEPOINT unjoin;
CREATE TABLE "garden_10_plant_location" (
  plant TEXT NOT NULL,
  location TEXT NOT NULL,
  PRIMARY KEY ("plant", "location")
);

-- Fill plant_colour.
SAVEPOINT unjoin;
INSERT INTO "plant_colour" (
  "plant",
  "colour"
)
SELECT
  "garden_10"."plant",
  "garden_10"."colour"
FROM "unjoin old garden_10" AS "garden_10"
WHERE
  "garden_10"."rowid" IN (
    SELECT
      MIN("garden_10"."rowid") AS "id"
    FROM "unjoin old garden_10" AS "garden_10"
    GROUP BY
      "garden_10"."plant",
      "garden_10"."colour"
  )
ORDER BY
  "garden_10"."rowid";

-- Fill garden_10_plant_location.
SAVEPOINT unjoin;
INSERT INTO "garden_10_plant_location" (
  "plant",
  "location"
)
SELECT
  "garden_10"."plant",
  "garden_10"."location"
FROM "unjoin old garden_10" AS "garden_10"
WHERE
  "garden_10"."rowid" IN (
    SELECT
      MIN("garden_10"."rowid") AS "id"
    FROM "unjoin old garden_10" AS "garden_10"
    GROUP BY
      "garden_10"."plant",
      "garden_10"."location"
  )
ORDER BY
  "garden_10"."rowid";

-- Prove that the join of the new tables is garden_10, value for value.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 4, NOT EXISTS(
  SELECT
    1
  FROM (
    SELECT
      "garden_10"."location",
      "garden_10"."plant",
      "garden_10"."colour",
      0 AS "side"
    FROM "unjoin old garden_10" AS "garden_10"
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
);

-- garden_8_plant_colour: one row for each plant and colour.
SAVEPOINT unjoin;
CREATE TABLE "garden_8_plant_colour" (
  plant TEXT NOT NULL,
  colour TEXT NOT NULL,
  PRIMARY KEY ("plant", "colour")
);

-- garden_8_plant_location: one row for each plant and location.
SAVEPOINT unjoin;
CREATE TABLE "garden_8_plant_location" (
  plant TEXT NOT NULL,
  location TEXT NOT NULL,
  PRIMARY KEY ("plant", "location")
);

-- Fill garden_8_plant_colour.
SAVEPOINT unjoin;
INSERT INTO "garden_8_plant_colour" (
  "plant",
  "colour"
)
SELECT
  "garden_8"."plant",
  "garden_8"."colour"
FROM "unjoin old garden_8" AS "garden_8"
WHERE
  "garden_8"."rowid" IN (
    SELECT
      MIN("garden_8"."rowid") AS "id"
    FROM "unjoin old garden_8" AS "garden_8"
    GROUP BY
      "garden_8"."plant",
      "garden_8"."colour"
  )
ORDER BY
  "garden_8"."rowid";

-- Fill garden_8_plant_location.
SAVEPOINT unjoin;
INSERT INTO "garden_8_plant_location" (
  "plant",
  "location"
)
SELECT
  "garden_8"."plant",
  "garden_8"."location"
FROM "unjoin old garden_8" AS "garden_8"
WHERE
  "garden_8"."rowid" IN (
    SELECT
      MIN("garden_8"."rowid") AS "id"
    FROM "unjoin old garden_8" AS "garden_8"
    GROUP BY
      "garden_8"."plant",
      "garden_8"."location"
  )
ORDER BY
  "garden_8"."rowid";

-- Prove that the join of the new tables is garden_8, value for value.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 5, NOT EXISTS(
  SELECT
    1
  FROM (
    SELECT
      "garden_8"."location",
      "garden_8"."plant",
      "garden_8"."colour",
      0 AS "side"
    FROM "unjoin old garden_8" AS "garden_8"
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
);

-- Every row is accounted for, so the old tables can go.
SAVEPOINT unjoin;
DROP TABLE "unjoin old garden_8";
SAVEPOINT unjoin;
DROP TABLE "unjoin old garden_10";
SAVEPOINT unjoin;
DROP TABLE "unjoin old garden";

-- garden lives on as a view with the same columns and rows.
SAVEPOINT unjoin;
CREATE VIEW "garden" AS
SELECT
  "plant_location"."location" AS "location",
  "plant_location"."plant" AS "plant",
  "plant_colour_scent"."colour" AS "colour",
  "plant_colour_scent"."scent" AS "scent"
FROM "plant_location"
JOIN "plant_colour_scent"
  ON "plant_colour_scent"."plant" = "plant_location"."plant";

-- INSERT through the view.
SAVEPOINT unjoin;
CREATE TRIGGER "garden_insert" INSTEAD OF INSERT ON "garden"
BEGIN
SELECT
  RAISE(ABORT, 'garden has this row already, and cannot hold duplicates')
WHERE
  EXISTS(
    SELECT
      1
    FROM "plant_location"
    WHERE
      "plant_location"."plant" IS NEW."plant"
      AND "plant_location"."location" IS NEW."location"
  )
  AND EXISTS(
    SELECT
      1
    FROM "plant_colour_scent"
    WHERE
      "plant_colour_scent"."plant" IS NEW."plant"
      AND "plant_colour_scent"."colour" IS NEW."colour"
      AND "plant_colour_scent"."scent" IS NEW."scent"
  );
SELECT
  RAISE(
    ABORT,
    'this would add other rows of garden too; write to plant_location or plant_colour_scent instead'
  )
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "plant_location"
    WHERE
      "plant_location"."plant" IS NEW."plant"
      AND "plant_location"."location" IS NEW."location"
  )
  AND EXISTS(
    SELECT
      1
    FROM "plant_colour_scent"
    WHERE
      "plant_colour_scent"."plant" IS NEW."plant"
      AND NOT (
        "plant_colour_scent"."plant" IS NEW."plant"
        AND "plant_colour_scent"."colour" IS NEW."colour"
        AND "plant_colour_scent"."scent" IS NEW."scent"
      )
  );
INSERT INTO "plant_location" (
  "plant",
  "location"
)
SELECT
  NEW."plant",
  NEW."location"
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "plant_location"
    WHERE
      "plant_location"."plant" IS NEW."plant"
      AND "plant_location"."location" IS NEW."location"
  );
SELECT
  RAISE(
    ABORT,
    'this would add other rows of garden too; write to plant_location or plant_colour_scent instead'
  )
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "plant_colour_scent"
    WHERE
      "plant_colour_scent"."plant" IS NEW."plant"
      AND "plant_colour_scent"."colour" IS NEW."colour"
      AND "plant_colour_scent"."scent" IS NEW."scent"
  )
  AND EXISTS(
    SELECT
      1
    FROM "plant_location"
    WHERE
      "plant_location"."plant" IS NEW."plant"
      AND NOT (
        "plant_location"."plant" IS NEW."plant"
        AND "plant_location"."location" IS NEW."location"
      )
  );
INSERT INTO "plant_colour_scent" (
  "plant",
  "colour",
  "scent"
)
SELECT
  NEW."plant",
  NEW."colour",
  NEW."scent"
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "plant_colour_scent"
    WHERE
      "plant_colour_scent"."plant" IS NEW."plant"
      AND "plant_colour_scent"."colour" IS NEW."colour"
      AND "plant_colour_scent"."scent" IS NEW."scent"
  );
SELECT
  RAISE(
    ABORT,
    'ignoring this row would leave it half written; write to plant_location and plant_colour_scent'
  )
WHERE
  NOT (
    EXISTS(
      SELECT
        1
      FROM "plant_location"
      WHERE
        "plant_location"."plant" IS NEW."plant"
        AND "plant_location"."location" IS NEW."location"
    )
    AND EXISTS(
      SELECT
        1
      FROM "plant_colour_scent"
      WHERE
        "plant_colour_scent"."plant" IS NEW."plant"
        AND "plant_colour_scent"."colour" IS NEW."colour"
        AND "plant_colour_scent"."scent" IS NEW."scent"
    )
  );
END;

-- UPDATE through the view.
SAVEPOINT unjoin;
CREATE TRIGGER "garden_update" INSTEAD OF UPDATE ON "garden"
WHEN NOT (
  OLD."location" IS NEW."location"
  AND OLD."plant" IS NEW."plant"
  AND OLD."colour" IS NEW."colour"
  AND OLD."scent" IS NEW."scent"
)
BEGIN
SELECT
  RAISE(
    ABORT,
    'this would remove other rows of garden too; write to plant_location or plant_colour_scent instead'
  )
WHERE
  EXISTS(
    SELECT
      1
    FROM "plant_colour_scent"
    WHERE
      "plant_colour_scent"."plant" IS OLD."plant"
      AND NOT (
        "plant_colour_scent"."plant" IS OLD."plant"
        AND "plant_colour_scent"."colour" IS OLD."colour"
        AND "plant_colour_scent"."scent" IS OLD."scent"
      )
  )
  AND EXISTS(
    SELECT
      1
    FROM "plant_location"
    WHERE
      "plant_location"."plant" IS OLD."plant"
      AND NOT (
        "plant_location"."plant" IS OLD."plant"
        AND "plant_location"."location" IS OLD."location"
      )
  );
DELETE FROM "plant_location"
WHERE
  "plant_location"."plant" IS OLD."plant"
  AND "plant_location"."location" IS OLD."location"
  AND NOT EXISTS(
    SELECT
      1
    FROM "plant_colour_scent"
    WHERE
      "plant_colour_scent"."plant" IS OLD."plant"
      AND NOT (
        "plant_colour_scent"."plant" IS OLD."plant"
        AND "plant_colour_scent"."colour" IS OLD."colour"
        AND "plant_colour_scent"."scent" IS OLD."scent"
      )
  );
DELETE FROM "plant_colour_scent"
WHERE
  "plant_colour_scent"."plant" IS OLD."plant"
  AND "plant_colour_scent"."colour" IS OLD."colour"
  AND "plant_colour_scent"."scent" IS OLD."scent"
  AND NOT EXISTS(
    SELECT
      1
    FROM "plant_location"
    WHERE
      "plant_location"."plant" IS OLD."plant"
      AND NOT (
        "plant_location"."plant" IS OLD."plant"
        AND "plant_location"."location" IS OLD."location"
      )
  );
SELECT
  RAISE(ABORT, 'garden has this row already, and cannot hold duplicates')
WHERE
  EXISTS(
    SELECT
      1
    FROM "plant_location"
    WHERE
      "plant_location"."plant" IS NEW."plant"
      AND "plant_location"."location" IS NEW."location"
  )
  AND EXISTS(
    SELECT
      1
    FROM "plant_colour_scent"
    WHERE
      "plant_colour_scent"."plant" IS NEW."plant"
      AND "plant_colour_scent"."colour" IS NEW."colour"
      AND "plant_colour_scent"."scent" IS NEW."scent"
  );
SELECT
  RAISE(
    ABORT,
    'this would add other rows of garden too; write to plant_location or plant_colour_scent instead'
  )
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "plant_location"
    WHERE
      "plant_location"."plant" IS NEW."plant"
      AND "plant_location"."location" IS NEW."location"
  )
  AND EXISTS(
    SELECT
      1
    FROM "plant_colour_scent"
    WHERE
      "plant_colour_scent"."plant" IS NEW."plant"
      AND NOT (
        "plant_colour_scent"."plant" IS NEW."plant"
        AND "plant_colour_scent"."colour" IS NEW."colour"
        AND "plant_colour_scent"."scent" IS NEW."scent"
      )
  );
INSERT INTO "plant_location" (
  "plant",
  "location"
)
SELECT
  NEW."plant",
  NEW."location"
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "plant_location"
    WHERE
      "plant_location"."plant" IS NEW."plant"
      AND "plant_location"."location" IS NEW."location"
  );
SELECT
  RAISE(
    ABORT,
    'this would add other rows of garden too; write to plant_location or plant_colour_scent instead'
  )
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "plant_colour_scent"
    WHERE
      "plant_colour_scent"."plant" IS NEW."plant"
      AND "plant_colour_scent"."colour" IS NEW."colour"
      AND "plant_colour_scent"."scent" IS NEW."scent"
  )
  AND EXISTS(
    SELECT
      1
    FROM "plant_location"
    WHERE
      "plant_location"."plant" IS NEW."plant"
      AND NOT (
        "plant_location"."plant" IS NEW."plant"
        AND "plant_location"."location" IS NEW."location"
      )
  );
INSERT INTO "plant_colour_scent" (
  "plant",
  "colour",
  "scent"
)
SELECT
  NEW."plant",
  NEW."colour",
  NEW."scent"
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "plant_colour_scent"
    WHERE
      "plant_colour_scent"."plant" IS NEW."plant"
      AND "plant_colour_scent"."colour" IS NEW."colour"
      AND "plant_colour_scent"."scent" IS NEW."scent"
  );
SELECT
  RAISE(
    ABORT,
    'ignoring this row would leave it half written; write to plant_location and plant_colour_scent'
  )
WHERE
  NOT (
    EXISTS(
      SELECT
        1
      FROM "plant_location"
      WHERE
        "plant_location"."plant" IS NEW."plant"
        AND "plant_location"."location" IS NEW."location"
    )
    AND EXISTS(
      SELECT
        1
      FROM "plant_colour_scent"
      WHERE
        "plant_colour_scent"."plant" IS NEW."plant"
        AND "plant_colour_scent"."colour" IS NEW."colour"
        AND "plant_colour_scent"."scent" IS NEW."scent"
    )
  );
END;

-- DELETE through the view.
SAVEPOINT unjoin;
CREATE TRIGGER "garden_delete" INSTEAD OF DELETE ON "garden"
BEGIN
SELECT
  RAISE(
    ABORT,
    'this would remove other rows of garden too; write to plant_location or plant_colour_scent instead'
  )
WHERE
  EXISTS(
    SELECT
      1
    FROM "plant_colour_scent"
    WHERE
      "plant_colour_scent"."plant" IS OLD."plant"
      AND NOT (
        "plant_colour_scent"."plant" IS OLD."plant"
        AND "plant_colour_scent"."colour" IS OLD."colour"
        AND "plant_colour_scent"."scent" IS OLD."scent"
      )
  )
  AND EXISTS(
    SELECT
      1
    FROM "plant_location"
    WHERE
      "plant_location"."plant" IS OLD."plant"
      AND NOT (
        "plant_location"."plant" IS OLD."plant"
        AND "plant_location"."location" IS OLD."location"
      )
  );
DELETE FROM "plant_location"
WHERE
  "plant_location"."plant" IS OLD."plant"
  AND "plant_location"."location" IS OLD."location"
  AND NOT EXISTS(
    SELECT
      1
    FROM "plant_colour_scent"
    WHERE
      "plant_colour_scent"."plant" IS OLD."plant"
      AND NOT (
        "plant_colour_scent"."plant" IS OLD."plant"
        AND "plant_colour_scent"."colour" IS OLD."colour"
        AND "plant_colour_scent"."scent" IS OLD."scent"
      )
  );
DELETE FROM "plant_colour_scent"
WHERE
  "plant_colour_scent"."plant" IS OLD."plant"
  AND "plant_colour_scent"."colour" IS OLD."colour"
  AND "plant_colour_scent"."scent" IS OLD."scent"
  AND NOT EXISTS(
    SELECT
      1
    FROM "plant_location"
    WHERE
      "plant_location"."plant" IS OLD."plant"
      AND NOT (
        "plant_location"."plant" IS OLD."plant"
        AND "plant_location"."location" IS OLD."location"
      )
  );
END;

-- garden_10 lives on as a view with the same columns and rows.
SAVEPOINT unjoin;
CREATE VIEW "garden_10" AS
SELECT
  "garden_10_plant_location"."location" AS "location",
  "garden_10_plant_location"."plant" AS "plant",
  "plant_colour"."colour" AS "colour"
FROM "garden_10_plant_location"
JOIN "plant_colour"
  ON "plant_colour"."plant" = "garden_10_plant_location"."plant";

-- INSERT through the view.
SAVEPOINT unjoin;
CREATE TRIGGER "garden_10_insert" INSTEAD OF INSERT ON "garden_10"
BEGIN
SELECT
  RAISE(ABORT, 'garden_10 has this row already, and cannot hold duplicates')
WHERE
  EXISTS(
    SELECT
      1
    FROM "garden_10_plant_location"
    WHERE
      "garden_10_plant_location"."plant" IS NEW."plant"
      AND "garden_10_plant_location"."location" IS NEW."location"
  )
  AND EXISTS(
    SELECT
      1
    FROM "plant_colour"
    WHERE
      "plant_colour"."plant" IS NEW."plant" AND "plant_colour"."colour" IS NEW."colour"
  );
SELECT
  RAISE(
    ABORT,
    'this would add other rows of garden_10 too; write to garden_10_plant_location or plant_colour instead'
  )
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "garden_10_plant_location"
    WHERE
      "garden_10_plant_location"."plant" IS NEW."plant"
      AND "garden_10_plant_location"."location" IS NEW."location"
  )
  AND EXISTS(
    SELECT
      1
    FROM "plant_colour"
    WHERE
      "plant_colour"."plant" IS NEW."plant"
      AND NOT (
        "plant_colour"."plant" IS NEW."plant" AND "plant_colour"."colour" IS NEW."colour"
      )
  );
INSERT INTO "garden_10_plant_location" (
  "plant",
  "location"
)
SELECT
  NEW."plant",
  NEW."location"
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "garden_10_plant_location"
    WHERE
      "garden_10_plant_location"."plant" IS NEW."plant"
      AND "garden_10_plant_location"."location" IS NEW."location"
  );
SELECT
  RAISE(
    ABORT,
    'this would add other rows of garden_10 too; write to garden_10_plant_location or plant_colour instead'
  )
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "plant_colour"
    WHERE
      "plant_colour"."plant" IS NEW."plant" AND "plant_colour"."colour" IS NEW."colour"
  )
  AND EXISTS(
    SELECT
      1
    FROM "garden_10_plant_location"
    WHERE
      "garden_10_plant_location"."plant" IS NEW."plant"
      AND NOT (
        "garden_10_plant_location"."plant" IS NEW."plant"
        AND "garden_10_plant_location"."location" IS NEW."location"
      )
  );
INSERT INTO "plant_colour" (
  "plant",
  "colour"
)
SELECT
  NEW."plant",
  NEW."colour"
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "plant_colour"
    WHERE
      "plant_colour"."plant" IS NEW."plant" AND "plant_colour"."colour" IS NEW."colour"
  );
SELECT
  RAISE(
    ABORT,
    'ignoring this row would leave it half written; write to garden_10_plant_location and plant_colour'
  )
WHERE
  NOT (
    EXISTS(
      SELECT
        1
      FROM "garden_10_plant_location"
      WHERE
        "garden_10_plant_location"."plant" IS NEW."plant"
        AND "garden_10_plant_location"."location" IS NEW."location"
    )
    AND EXISTS(
      SELECT
        1
      FROM "plant_colour"
      WHERE
        "plant_colour"."plant" IS NEW."plant" AND "plant_colour"."colour" IS NEW."colour"
    )
  );
END;

-- UPDATE through the view.
SAVEPOINT unjoin;
CREATE TRIGGER "garden_10_update" INSTEAD OF UPDATE ON "garden_10"
WHEN NOT (
  OLD."location" IS NEW."location"
  AND OLD."plant" IS NEW."plant"
  AND OLD."colour" IS NEW."colour"
)
BEGIN
SELECT
  RAISE(
    ABORT,
    'this would remove other rows of garden_10 too; write to garden_10_plant_location or plant_colour instead'
  )
WHERE
  EXISTS(
    SELECT
      1
    FROM "plant_colour"
    WHERE
      "plant_colour"."plant" IS OLD."plant"
      AND NOT (
        "plant_colour"."plant" IS OLD."plant" AND "plant_colour"."colour" IS OLD."colour"
      )
  )
  AND EXISTS(
    SELECT
      1
    FROM "garden_10_plant_location"
    WHERE
      "garden_10_plant_location"."plant" IS OLD."plant"
      AND NOT (
        "garden_10_plant_location"."plant" IS OLD."plant"
        AND "garden_10_plant_location"."location" IS OLD."location"
      )
  );
DELETE FROM "garden_10_plant_location"
WHERE
  "garden_10_plant_location"."plant" IS OLD."plant"
  AND "garden_10_plant_location"."location" IS OLD."location"
  AND NOT EXISTS(
    SELECT
      1
    FROM "plant_colour"
    WHERE
      "plant_colour"."plant" IS OLD."plant"
      AND NOT (
        "plant_colour"."plant" IS OLD."plant" AND "plant_colour"."colour" IS OLD."colour"
      )
  );
DELETE FROM "plant_colour"
WHERE
  "plant_colour"."plant" IS OLD."plant"
  AND "plant_colour"."colour" IS OLD."colour"
  AND NOT EXISTS(
    SELECT
      1
    FROM "garden_10_plant_location"
    WHERE
      "garden_10_plant_location"."plant" IS OLD."plant"
      AND NOT (
        "garden_10_plant_location"."plant" IS OLD."plant"
        AND "garden_10_plant_location"."location" IS OLD."location"
      )
  );
SELECT
  RAISE(ABORT, 'garden_10 has this row already, and cannot hold duplicates')
WHERE
  EXISTS(
    SELECT
      1
    FROM "garden_10_plant_location"
    WHERE
      "garden_10_plant_location"."plant" IS NEW."plant"
      AND "garden_10_plant_location"."location" IS NEW."location"
  )
  AND EXISTS(
    SELECT
      1
    FROM "plant_colour"
    WHERE
      "plant_colour"."plant" IS NEW."plant" AND "plant_colour"."colour" IS NEW."colour"
  );
SELECT
  RAISE(
    ABORT,
    'this would add other rows of garden_10 too; write to garden_10_plant_location or plant_colour instead'
  )
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "garden_10_plant_location"
    WHERE
      "garden_10_plant_location"."plant" IS NEW."plant"
      AND "garden_10_plant_location"."location" IS NEW."location"
  )
  AND EXISTS(
    SELECT
      1
    FROM "plant_colour"
    WHERE
      "plant_colour"."plant" IS NEW."plant"
      AND NOT (
        "plant_colour"."plant" IS NEW."plant" AND "plant_colour"."colour" IS NEW."colour"
      )
  );
INSERT INTO "garden_10_plant_location" (
  "plant",
  "location"
)
SELECT
  NEW."plant",
  NEW."location"
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "garden_10_plant_location"
    WHERE
      "garden_10_plant_location"."plant" IS NEW."plant"
      AND "garden_10_plant_location"."location" IS NEW."location"
  );
SELECT
  RAISE(
    ABORT,
    'this would add other rows of garden_10 too; write to garden_10_plant_location or plant_colour instead'
  )
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "plant_colour"
    WHERE
      "plant_colour"."plant" IS NEW."plant" AND "plant_colour"."colour" IS NEW."colour"
  )
  AND EXISTS(
    SELECT
      1
    FROM "garden_10_plant_location"
    WHERE
      "garden_10_plant_location"."plant" IS NEW."plant"
      AND NOT (
        "garden_10_plant_location"."plant" IS NEW."plant"
        AND "garden_10_plant_location"."location" IS NEW."location"
      )
  );
INSERT INTO "plant_colour" (
  "plant",
  "colour"
)
SELECT
  NEW."plant",
  NEW."colour"
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "plant_colour"
    WHERE
      "plant_colour"."plant" IS NEW."plant" AND "plant_colour"."colour" IS NEW."colour"
  );
SELECT
  RAISE(
    ABORT,
    'ignoring this row would leave it half written; write to garden_10_plant_location and plant_colour'
  )
WHERE
  NOT (
    EXISTS(
      SELECT
        1
      FROM "garden_10_plant_location"
      WHERE
        "garden_10_plant_location"."plant" IS NEW."plant"
        AND "garden_10_plant_location"."location" IS NEW."location"
    )
    AND EXISTS(
      SELECT
        1
      FROM "plant_colour"
      WHERE
        "plant_colour"."plant" IS NEW."plant" AND "plant_colour"."colour" IS NEW."colour"
    )
  );
END;

-- DELETE through the view.
SAVEPOINT unjoin;
CREATE TRIGGER "garden_10_delete" INSTEAD OF DELETE ON "garden_10"
BEGIN
SELECT
  RAISE(
    ABORT,
    'this would remove other rows of garden_10 too; write to garden_10_plant_location or plant_colour instead'
  )
WHERE
  EXISTS(
    SELECT
      1
    FROM "plant_colour"
    WHERE
      "plant_colour"."plant" IS OLD."plant"
      AND NOT (
        "plant_colour"."plant" IS OLD."plant" AND "plant_colour"."colour" IS OLD."colour"
      )
  )
  AND EXISTS(
    SELECT
      1
    FROM "garden_10_plant_location"
    WHERE
      "garden_10_plant_location"."plant" IS OLD."plant"
      AND NOT (
        "garden_10_plant_location"."plant" IS OLD."plant"
        AND "garden_10_plant_location"."location" IS OLD."location"
      )
  );
DELETE FROM "garden_10_plant_location"
WHERE
  "garden_10_plant_location"."plant" IS OLD."plant"
  AND "garden_10_plant_location"."location" IS OLD."location"
  AND NOT EXISTS(
    SELECT
      1
    FROM "plant_colour"
    WHERE
      "plant_colour"."plant" IS OLD."plant"
      AND NOT (
        "plant_colour"."plant" IS OLD."plant" AND "plant_colour"."colour" IS OLD."colour"
      )
  );
DELETE FROM "plant_colour"
WHERE
  "plant_colour"."plant" IS OLD."plant"
  AND "plant_colour"."colour" IS OLD."colour"
  AND NOT EXISTS(
    SELECT
      1
    FROM "garden_10_plant_location"
    WHERE
      "garden_10_plant_location"."plant" IS OLD."plant"
      AND NOT (
        "garden_10_plant_location"."plant" IS OLD."plant"
        AND "garden_10_plant_location"."location" IS OLD."location"
      )
  );
END;

-- garden_8 lives on as a view with the same columns and rows.
SAVEPOINT unjoin;
CREATE VIEW "garden_8" AS
SELECT
  "garden_8_plant_location"."location" AS "location",
  "garden_8_plant_location"."plant" AS "plant",
  "garden_8_plant_colour"."colour" AS "colour"
FROM "garden_8_plant_location"
JOIN "garden_8_plant_colour"
  ON "garden_8_plant_colour"."plant" = "garden_8_plant_location"."plant";

-- INSERT through the view.
SAVEPOINT unjoin;
CREATE TRIGGER "garden_8_insert" INSTEAD OF INSERT ON "garden_8"
BEGIN
SELECT
  RAISE(ABORT, 'garden_8 has this row already, and cannot hold duplicates')
WHERE
  EXISTS(
    SELECT
      1
    FROM "garden_8_plant_location"
    WHERE
      "garden_8_plant_location"."plant" IS NEW."plant"
      AND "garden_8_plant_location"."location" IS NEW."location"
  )
  AND EXISTS(
    SELECT
      1
    FROM "garden_8_plant_colour"
    WHERE
      "garden_8_plant_colour"."plant" IS NEW."plant"
      AND "garden_8_plant_colour"."colour" IS NEW."colour"
  );
SELECT
  RAISE(
    ABORT,
    'this would add other rows of garden_8 too; write to garden_8_plant_location or garden_8_plant_colour instead'
  )
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "garden_8_plant_location"
    WHERE
      "garden_8_plant_location"."plant" IS NEW."plant"
      AND "garden_8_plant_location"."location" IS NEW."location"
  )
  AND EXISTS(
    SELECT
      1
    FROM "garden_8_plant_colour"
    WHERE
      "garden_8_plant_colour"."plant" IS NEW."plant"
      AND NOT (
        "garden_8_plant_colour"."plant" IS NEW."plant"
        AND "garden_8_plant_colour"."colour" IS NEW."colour"
      )
  );
INSERT INTO "garden_8_plant_location" (
  "plant",
  "location"
)
SELECT
  NEW."plant",
  NEW."location"
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "garden_8_plant_location"
    WHERE
      "garden_8_plant_location"."plant" IS NEW."plant"
      AND "garden_8_plant_location"."location" IS NEW."location"
  );
SELECT
  RAISE(
    ABORT,
    'this would add other rows of garden_8 too; write to garden_8_plant_location or garden_8_plant_colour instead'
  )
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "garden_8_plant_colour"
    WHERE
      "garden_8_plant_colour"."plant" IS NEW."plant"
      AND "garden_8_plant_colour"."colour" IS NEW."colour"
  )
  AND EXISTS(
    SELECT
      1
    FROM "garden_8_plant_location"
    WHERE
      "garden_8_plant_location"."plant" IS NEW."plant"
      AND NOT (
        "garden_8_plant_location"."plant" IS NEW."plant"
        AND "garden_8_plant_location"."location" IS NEW."location"
      )
  );
INSERT INTO "garden_8_plant_colour" (
  "plant",
  "colour"
)
SELECT
  NEW."plant",
  NEW."colour"
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "garden_8_plant_colour"
    WHERE
      "garden_8_plant_colour"."plant" IS NEW."plant"
      AND "garden_8_plant_colour"."colour" IS NEW."colour"
  );
SELECT
  RAISE(
    ABORT,
    'ignoring this row would leave it half written; write to garden_8_plant_location and garden_8_plant_colour'
  )
WHERE
  NOT (
    EXISTS(
      SELECT
        1
      FROM "garden_8_plant_location"
      WHERE
        "garden_8_plant_location"."plant" IS NEW."plant"
        AND "garden_8_plant_location"."location" IS NEW."location"
    )
    AND EXISTS(
      SELECT
        1
      FROM "garden_8_plant_colour"
      WHERE
        "garden_8_plant_colour"."plant" IS NEW."plant"
        AND "garden_8_plant_colour"."colour" IS NEW."colour"
    )
  );
END;

-- UPDATE through the view.
SAVEPOINT unjoin;
CREATE TRIGGER "garden_8_update" INSTEAD OF UPDATE ON "garden_8"
WHEN NOT (
  OLD."location" IS NEW."location"
  AND OLD."plant" IS NEW."plant"
  AND OLD."colour" IS NEW."colour"
)
BEGIN
SELECT
  RAISE(
    ABORT,
    'this would remove other rows of garden_8 too; write to garden_8_plant_location or garden_8_plant_colour instead'
  )
WHERE
  EXISTS(
    SELECT
      1
    FROM "garden_8_plant_colour"
    WHERE
      "garden_8_plant_colour"."plant" IS OLD."plant"
      AND NOT (
        "garden_8_plant_colour"."plant" IS OLD."plant"
        AND "garden_8_plant_colour"."colour" IS OLD."colour"
      )
  )
  AND EXISTS(
    SELECT
      1
    FROM "garden_8_plant_location"
    WHERE
      "garden_8_plant_location"."plant" IS OLD."plant"
      AND NOT (
        "garden_8_plant_location"."plant" IS OLD."plant"
        AND "garden_8_plant_location"."location" IS OLD."location"
      )
  );
DELETE FROM "garden_8_plant_location"
WHERE
  "garden_8_plant_location"."plant" IS OLD."plant"
  AND "garden_8_plant_location"."location" IS OLD."location"
  AND NOT EXISTS(
    SELECT
      1
    FROM "garden_8_plant_colour"
    WHERE
      "garden_8_plant_colour"."plant" IS OLD."plant"
      AND NOT (
        "garden_8_plant_colour"."plant" IS OLD."plant"
        AND "garden_8_plant_colour"."colour" IS OLD."colour"
      )
  );
DELETE FROM "garden_8_plant_colour"
WHERE
  "garden_8_plant_colour"."plant" IS OLD."plant"
  AND "garden_8_plant_colour"."colour" IS OLD."colour"
  AND NOT EXISTS(
    SELECT
      1
    FROM "garden_8_plant_location"
    WHERE
      "garden_8_plant_location"."plant" IS OLD."plant"
      AND NOT (
        "garden_8_plant_location"."plant" IS OLD."plant"
        AND "garden_8_plant_location"."location" IS OLD."location"
      )
  );
SELECT
  RAISE(ABORT, 'garden_8 has this row already, and cannot hold duplicates')
WHERE
  EXISTS(
    SELECT
      1
    FROM "garden_8_plant_location"
    WHERE
      "garden_8_plant_location"."plant" IS NEW."plant"
      AND "garden_8_plant_location"."location" IS NEW."location"
  )
  AND EXISTS(
    SELECT
      1
    FROM "garden_8_plant_colour"
    WHERE
      "garden_8_plant_colour"."plant" IS NEW."plant"
      AND "garden_8_plant_colour"."colour" IS NEW."colour"
  );
SELECT
  RAISE(
    ABORT,
    'this would add other rows of garden_8 too; write to garden_8_plant_location or garden_8_plant_colour instead'
  )
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "garden_8_plant_location"
    WHERE
      "garden_8_plant_location"."plant" IS NEW."plant"
      AND "garden_8_plant_location"."location" IS NEW."location"
  )
  AND EXISTS(
    SELECT
      1
    FROM "garden_8_plant_colour"
    WHERE
      "garden_8_plant_colour"."plant" IS NEW."plant"
      AND NOT (
        "garden_8_plant_colour"."plant" IS NEW."plant"
        AND "garden_8_plant_colour"."colour" IS NEW."colour"
      )
  );
INSERT INTO "garden_8_plant_location" (
  "plant",
  "location"
)
SELECT
  NEW."plant",
  NEW."location"
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "garden_8_plant_location"
    WHERE
      "garden_8_plant_location"."plant" IS NEW."plant"
      AND "garden_8_plant_location"."location" IS NEW."location"
  );
SELECT
  RAISE(
    ABORT,
    'this would add other rows of garden_8 too; write to garden_8_plant_location or garden_8_plant_colour instead'
  )
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "garden_8_plant_colour"
    WHERE
      "garden_8_plant_colour"."plant" IS NEW."plant"
      AND "garden_8_plant_colour"."colour" IS NEW."colour"
  )
  AND EXISTS(
    SELECT
      1
    FROM "garden_8_plant_location"
    WHERE
      "garden_8_plant_location"."plant" IS NEW."plant"
      AND NOT (
        "garden_8_plant_location"."plant" IS NEW."plant"
        AND "garden_8_plant_location"."location" IS NEW."location"
      )
  );
INSERT INTO "garden_8_plant_colour" (
  "plant",
  "colour"
)
SELECT
  NEW."plant",
  NEW."colour"
WHERE
  NOT EXISTS(
    SELECT
      1
    FROM "garden_8_plant_colour"
    WHERE
      "garden_8_plant_colour"."plant" IS NEW."plant"
      AND "garden_8_plant_colour"."colour" IS NEW."colour"
  );
SELECT
  RAISE(
    ABORT,
    'ignoring this row would leave it half written; write to garden_8_plant_location and garden_8_plant_colour'
  )
WHERE
  NOT (
    EXISTS(
      SELECT
        1
      FROM "garden_8_plant_location"
      WHERE
        "garden_8_plant_location"."plant" IS NEW."plant"
        AND "garden_8_plant_location"."location" IS NEW."location"
    )
    AND EXISTS(
      SELECT
        1
      FROM "garden_8_plant_colour"
      WHERE
        "garden_8_plant_colour"."plant" IS NEW."plant"
        AND "garden_8_plant_colour"."colour" IS NEW."colour"
    )
  );
END;

-- DELETE through the view.
SAVEPOINT unjoin;
CREATE TRIGGER "garden_8_delete" INSTEAD OF DELETE ON "garden_8"
BEGIN
SELECT
  RAISE(
    ABORT,
    'this would remove other rows of garden_8 too; write to garden_8_plant_location or garden_8_plant_colour instead'
  )
WHERE
  EXISTS(
    SELECT
      1
    FROM "garden_8_plant_colour"
    WHERE
      "garden_8_plant_colour"."plant" IS OLD."plant"
      AND NOT (
        "garden_8_plant_colour"."plant" IS OLD."plant"
        AND "garden_8_plant_colour"."colour" IS OLD."colour"
      )
  )
  AND EXISTS(
    SELECT
      1
    FROM "garden_8_plant_location"
    WHERE
      "garden_8_plant_location"."plant" IS OLD."plant"
      AND NOT (
        "garden_8_plant_location"."plant" IS OLD."plant"
        AND "garden_8_plant_location"."location" IS OLD."location"
      )
  );
DELETE FROM "garden_8_plant_location"
WHERE
  "garden_8_plant_location"."plant" IS OLD."plant"
  AND "garden_8_plant_location"."location" IS OLD."location"
  AND NOT EXISTS(
    SELECT
      1
    FROM "garden_8_plant_colour"
    WHERE
      "garden_8_plant_colour"."plant" IS OLD."plant"
      AND NOT (
        "garden_8_plant_colour"."plant" IS OLD."plant"
        AND "garden_8_plant_colour"."colour" IS OLD."colour"
      )
  );
DELETE FROM "garden_8_plant_colour"
WHERE
  "garden_8_plant_colour"."plant" IS OLD."plant"
  AND "garden_8_plant_colour"."colour" IS OLD."colour"
  AND NOT EXISTS(
    SELECT
      1
    FROM "garden_8_plant_location"
    WHERE
      "garden_8_plant_location"."plant" IS OLD."plant"
      AND NOT (
        "garden_8_plant_location"."plant" IS OLD."plant"
        AND "garden_8_plant_location"."location" IS OLD."location"
      )
  );
END;

-- Every object must now be in place.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 6, (SELECT count(*) = 18 AND total(m.tbl_name GLOB 'unjoin old *') = 0 FROM main.sqlite_master AS m WHERE m.sql NOT NULL AND (m.tbl_name COLLATE NOCASE IN ('garden', 'garden_10', 'garden_10_plant_location', 'garden_8', 'garden_8_plant_colour', 'garden_8_plant_location', 'plant_colour', 'plant_colour_scent', 'plant_location') OR m.tbl_name GLOB 'unjoin old *'));

-- Commit only if every check has passed.
SAVEPOINT unjoin;
INSERT OR ROLLBACK INTO temp."unjoin gate" SELECT (SELECT count(*) FROM temp."unjoin passed 1");
COMMIT;
PRAGMA legacy_alter_table = OFF;
DROP TABLE IF EXISTS temp."unjoin passed 1";
DROP TABLE IF EXISTS temp."unjoin gate";
