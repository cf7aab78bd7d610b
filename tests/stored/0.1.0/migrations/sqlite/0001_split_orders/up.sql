-- Splits orders on SQLite. It is one transaction, which changes nothing unless every check passes,
-- even in a shell that carries on after errors: a SAVEPOINT before each write opens a transaction if
-- an error has ended ours, each check that passes leaves a row, and the last INSERT rolls everything
-- back unless all those rows are there. It leaves PRAGMA foreign_keys off for the connection that runs
-- it.
PRAGMA foreign_keys = OFF;
PRAGMA legacy_alter_table = ON;
PRAGMA cache_size = -200000;
DROP TABLE IF EXISTS temp."unjoin passed 1";
DROP TABLE IF EXISTS temp."unjoin gate";
CREATE TEMP TABLE "unjoin passed 1" (
  step INTEGER PRIMARY KEY,
  holds,
  CONSTRAINT "unjoin: foreign keys could not be turned off; run this outside any transaction" CHECK (step <> 1 OR holds IS 1),
  CONSTRAINT "unjoin: orders, or something that depends on it, is not as it was when this migration was planned, or a new table's name is taken; plan again" CHECK (step <> 2 OR holds IS 1),
  CONSTRAINT "unjoin: the rows of orders no longer fit the plan; plan again" CHECK (step <> 3 OR holds IS 1),
  CONSTRAINT "unjoin: an earlier step failed; see its error" CHECK (step <> 4 OR holds IS 1)
);
CREATE TEMP TABLE "unjoin gate" (passed CONSTRAINT "unjoin: a check failed, so all is rolled back" CHECK (passed = 4));
BEGIN IMMEDIATE;

-- With foreign keys on, DROP TABLE would empty the tables that cascade from it.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 1, (SELECT foreign_keys FROM pragma_foreign_keys) = 0 AND (SELECT * FROM pragma_legacy_alter_table) = 1;

-- The schema must be the one that was planned on.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 2, (SELECT count(*) = 1 AND count(CASE WHEN item IN (
  'CREATE TABLE orders (id INTEGER PRIMARY KEY, cust INTEGER, name TEXT, item INTEGER, label TEXT)'
) THEN 1 END) = 1 FROM (
SELECT trim(replace(replace(m.sql, char(13), ''), char(10), ' '), '; ') AS item FROM main.sqlite_master AS m WHERE m.sql NOT NULL AND (m.tbl_name COLLATE NOCASE IN ('customers', 'order_records', 'orders') OR m.tbl_name GLOB 'unjoin old *'
  OR (m.type = 'table' AND EXISTS (SELECT 1 FROM pragma_foreign_key_list(m.name) WHERE "table" COLLATE NOCASE IN ('orders')))
  OR (m.rootpage = 0 AND EXISTS (SELECT 1 FROM (VALUES ('*[^a-z0-9_]orders[^a-z0-9_]*')) WHERE lower(m.sql) || ' ' GLOB column1)))
) AS found);

-- Set the outgoing tables aside, under names that exist only inside this transaction.
SAVEPOINT unjoin;
ALTER TABLE "orders" RENAME TO "unjoin old orders";

-- customers: one row for each cust.
SAVEPOINT unjoin;
CREATE TABLE "customers" (
  cust INTEGER NOT NULL PRIMARY KEY,
  name TEXT
);

-- order_records: one row for each old row.
SAVEPOINT unjoin;
CREATE TABLE "order_records" (
  id INTEGER PRIMARY KEY,
  cust INTEGER,
  item INTEGER,
  label TEXT,
  FOREIGN KEY ("cust") REFERENCES "customers" ("cust") ON UPDATE CASCADE
);

-- Fill order_records.
SAVEPOINT unjoin;
INSERT INTO "order_records" (
  "id",
  "cust",
  "item",
  "label"
)
SELECT
  "orders"."id",
  "orders"."cust",
  "orders"."item",
  "orders"."label"
FROM "unjoin old orders" AS "orders";
SAVEPOINT unjoin;
CREATE INDEX "order_records_by_cust" ON "order_records" ("cust");

-- Fill customers.
SAVEPOINT unjoin;
INSERT INTO "customers" (
  "cust",
  "name"
)
SELECT
  "orders"."cust",
  "orders"."name"
FROM "unjoin old orders" AS "orders"
WHERE
  "orders"."rowid" IN (
    SELECT
      "orders"."rowid" AS "id"
    FROM "unjoin old orders" AS "orders"
    WHERE
      "orders"."id" IN (
        SELECT
          MIN("orders"."id")
        FROM "order_records" AS "orders"
        WHERE
          NOT (
            "orders"."cust" IS NULL
          )
        GROUP BY
          "orders"."cust"
      )
  )
ORDER BY
  "orders"."rowid";

-- Prove that the join of the new tables is orders, value for value.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 3, (
  SELECT
    "pairs"."rows" = (
      SELECT
        COUNT(*)
      FROM "unjoin old orders" AS "orders"
    )
    AND "pairs"."rows" = (
      SELECT
        COUNT(*)
      FROM "order_records"
    )
    AND "pairs"."rows" = "pairs"."matches"
  FROM (
    SELECT
      COUNT(*) AS "rows",
      COUNT(
        CASE
          WHEN "orders"."id" IS "order_records"."id"
          AND "orders"."cust" IS "order_records"."cust"
          AND "orders"."name" IS "customers"."name"
          AND "orders"."item" IS "order_records"."item"
          AND "orders"."label" IS "order_records"."label"
          THEN 1
        END
      ) AS "matches"
    FROM "order_records"
    JOIN "unjoin old orders" AS "orders"
      ON "orders"."id" = "order_records"."id"
    LEFT JOIN "customers"
      ON "customers"."cust" = "order_records"."cust"
  ) AS "pairs"
);

-- Every row is accounted for, so the old tables can go.
SAVEPOINT unjoin;
DROP TABLE "unjoin old orders";

-- orders lives on as a view with the same columns and rows.
SAVEPOINT unjoin;
CREATE VIEW "orders" AS
SELECT
  "order_records"."id" AS "id",
  "order_records"."cust" AS "cust",
  "customers"."name" AS "name",
  "order_records"."item" AS "item",
  "order_records"."label" AS "label"
FROM "order_records"
LEFT JOIN "customers"
  ON "customers"."cust" = "order_records"."cust";

-- INSERT through the view.
SAVEPOINT unjoin;
CREATE TRIGGER "orders_insert" INSTEAD OF INSERT ON "orders"
BEGIN
SELECT
  RAISE(ABORT, 'cust cannot be NULL here: it identifies customers')
WHERE
  NOT (
    NEW."cust" IS NULL AND NEW."name" IS NULL
  ) AND NEW."cust" IS NULL;
INSERT INTO "customers" (
  "cust",
  "name"
)
SELECT
  NEW."cust",
  NEW."name"
WHERE
  NOT (
    NEW."cust" IS NULL AND NEW."name" IS NULL
  )
  AND NOT EXISTS(
    SELECT
      1
    FROM "customers"
    WHERE
      "customers"."cust" = NEW."cust"
  );
SELECT
  RAISE(
    ABORT,
    'rows with the same cust share name; give the values that customers has, or update customers instead'
  )
WHERE
  NOT (
    NEW."cust" IS NULL AND NEW."name" IS NULL
  )
  AND NOT EXISTS(
    SELECT
      1
    FROM "customers"
    WHERE
      "customers"."cust" = NEW."cust" AND "customers"."name" IS NEW."name"
  );
INSERT INTO "order_records" (
  "id",
  "cust",
  "item",
  "label"
)
SELECT
  NEW."id",
  NEW."cust",
  NEW."item",
  NEW."label";
SELECT
  RAISE(ABORT, 'ignoring this row would leave it half written; write to order_records')
WHERE
  EXISTS(
    SELECT
      1
    FROM "customers"
    WHERE
      "customers"."cust" = NEW."cust"
      AND NOT EXISTS(
        SELECT
          1
        FROM "order_records"
        WHERE
          "order_records"."cust" = NEW."cust"
      )
  );
END;

-- UPDATE through the view.
SAVEPOINT unjoin;
CREATE TRIGGER "orders_update" INSTEAD OF UPDATE ON "orders"
BEGIN
SELECT
  RAISE(ABORT, 'cust cannot be NULL here: it identifies customers')
WHERE
  NOT (
    NEW."cust" IS NULL AND NEW."name" IS NULL
  ) AND NEW."cust" IS NULL;
UPDATE "customers" SET "name" = NEW."name"
WHERE
  "customers"."cust" = OLD."cust"
  AND "customers"."cust" = NEW."cust"
  AND NOT (
    "customers"."name" IS NEW."name"
  )
  AND NOT EXISTS(
    SELECT
      1
    FROM "order_records"
    WHERE
      "order_records"."cust" = OLD."cust"
    LIMIT 1
    OFFSET 1
  );
INSERT INTO "customers" (
  "cust",
  "name"
)
SELECT
  NEW."cust",
  NEW."name"
WHERE
  NOT (
    NEW."cust" IS NULL AND NEW."name" IS NULL
  )
  AND NOT EXISTS(
    SELECT
      1
    FROM "customers"
    WHERE
      "customers"."cust" = NEW."cust"
  );
SELECT
  RAISE(
    ABORT,
    'rows with the same cust share name; give the values that customers has, or update customers instead'
  )
WHERE
  NOT (
    NEW."cust" IS NULL AND NEW."name" IS NULL
  )
  AND NOT EXISTS(
    SELECT
      1
    FROM "customers"
    WHERE
      "customers"."cust" = NEW."cust" AND "customers"."name" IS NEW."name"
  );
UPDATE "order_records" SET "id" = NEW."id", "cust" = NEW."cust", "item" = NEW."item", "label" = NEW."label"
WHERE
  "order_records"."id" = OLD."id";
SELECT
  RAISE(ABORT, 'ignoring this row would leave it half written; write to order_records')
WHERE
  NOT (
    OLD."cust" IS NEW."cust" AND OLD."name" IS NEW."name"
  )
  AND NOT EXISTS(
    SELECT
      1
    FROM "order_records"
    WHERE
      "order_records"."id" = NEW."id"
      AND "order_records"."id" IS NEW."id"
      AND "order_records"."cust" IS NEW."cust"
      AND "order_records"."item" IS NEW."item"
      AND "order_records"."label" IS NEW."label"
  );
DELETE FROM "customers"
WHERE
  "customers"."cust" = OLD."cust"
  AND NOT EXISTS(
    SELECT
      1
    FROM "order_records"
    WHERE
      "order_records"."cust" = OLD."cust"
  );
END;

-- DELETE through the view.
SAVEPOINT unjoin;
CREATE TRIGGER "orders_delete" INSTEAD OF DELETE ON "orders"
BEGIN
DELETE FROM "order_records"
WHERE
  "order_records"."id" = OLD."id";
DELETE FROM "customers"
WHERE
  "customers"."cust" = OLD."cust"
  AND NOT EXISTS(
    SELECT
      1
    FROM "order_records"
    WHERE
      "order_records"."cust" = OLD."cust"
  );
END;

-- Every object must now be in place.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 4, (SELECT count(*) = 7 AND total(m.tbl_name GLOB 'unjoin old *') = 0 FROM main.sqlite_master AS m WHERE m.sql NOT NULL AND (m.tbl_name COLLATE NOCASE IN ('customers', 'order_records', 'orders') OR m.tbl_name GLOB 'unjoin old *'));

-- Commit only if every check has passed.
SAVEPOINT unjoin;
INSERT OR ROLLBACK INTO temp."unjoin gate" SELECT (SELECT count(*) FROM temp."unjoin passed 1");
COMMIT;
PRAGMA legacy_alter_table = OFF;
DROP TABLE IF EXISTS temp."unjoin passed 1";
DROP TABLE IF EXISTS temp."unjoin gate";
