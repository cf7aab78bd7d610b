-- Restores orders on SQLite. It is one transaction, which changes nothing unless every check passes,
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
  CONSTRAINT "unjoin: the tables behind orders are not as the migration left them, or something new uses them; undo those changes first" CHECK (step <> 2 OR holds IS 1),
  CONSTRAINT "unjoin: orders cannot hold the rows that the view has now; correct them and revert again" CHECK (step <> 3 OR holds IS 1),
  CONSTRAINT "unjoin: customers has rows that are in no row of orders, and reverting would lose them; delete them, or add rows to orders that use them" CHECK (step <> 4 OR holds IS 1),
  CONSTRAINT "unjoin: order_records has rows that are in no row of orders, and reverting would lose them; delete them, or add rows to orders that use them" CHECK (step <> 5 OR holds IS 1),
  CONSTRAINT "unjoin: an earlier step failed; see its error" CHECK (step <> 6 OR holds IS 1)
);
CREATE TEMP TABLE "unjoin gate" (passed CONSTRAINT "unjoin: a check failed, so all is rolled back" CHECK (passed = 6));
BEGIN IMMEDIATE;

-- With foreign keys on, DROP TABLE would empty the tables that cascade from it.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 1, (SELECT foreign_keys FROM pragma_foreign_keys) = 0 AND (SELECT * FROM pragma_legacy_alter_table) = 1;

-- The schema must be the one that up.sql left: anything added to it would be lost or broken.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 2, (SELECT count(*) = 7 AND count(CASE WHEN item IN (
  'CREATE INDEX "order_records_by_cust" ON "order_records" ("cust")',
  'CREATE TABLE "customers" (   cust INTEGER NOT NULL PRIMARY KEY,   name TEXT )',
  'CREATE TABLE "order_records" (   id INTEGER PRIMARY KEY,   cust INTEGER,   item INTEGER,   label TEXT,   FOREIGN KEY ("cust") REFERENCES "customers" ("cust") ON UPDATE CASCADE )',
  'CREATE TRIGGER "orders_delete" INSTEAD OF DELETE ON "orders" BEGIN DELETE FROM "order_records" WHERE   "order_records"."id" = OLD."id"; DELETE FROM "customers" WHERE   "customers"."cust" = OLD."cust"   AND NOT EXISTS(     SELECT       1     FROM "order_records"     WHERE       "order_records"."cust" = OLD."cust"   ); END',
  'CREATE TRIGGER "orders_insert" INSTEAD OF INSERT ON "orders" BEGIN SELECT   RAISE(ABORT, ''cust cannot be NULL here: it identifies customers'') WHERE   NOT (     NEW."cust" IS NULL AND NEW."name" IS NULL   ) AND NEW."cust" IS NULL; INSERT INTO "customers" (   "cust",   "name" ) SELECT   NEW."cust",   NEW."name" WHERE   NOT (     NEW."cust" IS NULL AND NEW."name" IS NULL   )   AND NOT EXISTS(     SELECT       1     FROM "customers"     WHERE       "customers"."cust" = NEW."cust"   ); SELECT   RAISE(     ABORT,     ''rows with the same cust share name; give the values that customers has, or update customers instead''   ) WHERE   NOT (     NEW."cust" IS NULL AND NEW."name" IS NULL   )   AND NOT EXISTS(     SELECT       1     FROM "customers"     WHERE       "customers"."cust" = NEW."cust" AND "customers"."name" IS NEW."name"   ); INSERT INTO "order_records" (   "id",   "cust",   "item",   "label" ) SELECT   NEW."id",   NEW."cust",   NEW."item",   NEW."label"; SELECT   RAISE(ABORT, ''ignoring this row would leave it half written; write to order_records'') WHERE   EXISTS(     SELECT       1     FROM "customers"     WHERE       "customers"."cust" = NEW."cust"       AND NOT EXISTS(         SELECT           1         FROM "order_records"         WHERE           "order_records"."cust" = NEW."cust"       )   ); END',
  'CREATE TRIGGER "orders_update" INSTEAD OF UPDATE ON "orders" BEGIN SELECT   RAISE(ABORT, ''cust cannot be NULL here: it identifies customers'') WHERE   NOT (     NEW."cust" IS NULL AND NEW."name" IS NULL   ) AND NEW."cust" IS NULL; UPDATE "customers" SET "name" = NEW."name" WHERE   "customers"."cust" = OLD."cust"   AND "customers"."cust" = NEW."cust"   AND NOT (     "customers"."name" IS NEW."name"   )   AND NOT EXISTS(     SELECT       1     FROM "order_records"     WHERE       "order_records"."cust" = OLD."cust"     LIMIT 1     OFFSET 1   ); INSERT INTO "customers" (   "cust",   "name" ) SELECT   NEW."cust",   NEW."name" WHERE   NOT (     NEW."cust" IS NULL AND NEW."name" IS NULL   )   AND NOT EXISTS(     SELECT       1     FROM "customers"     WHERE       "customers"."cust" = NEW."cust"   ); SELECT   RAISE(     ABORT,     ''rows with the same cust share name; give the values that customers has, or update customers instead''   ) WHERE   NOT (     NEW."cust" IS NULL AND NEW."name" IS NULL   )   AND NOT EXISTS(     SELECT       1     FROM "customers"     WHERE       "customers"."cust" = NEW."cust" AND "customers"."name" IS NEW."name"   ); UPDATE "order_records" SET "id" = NEW."id", "cust" = NEW."cust", "item" = NEW."item", "label" = NEW."label" WHERE   "order_records"."id" = OLD."id"; SELECT   RAISE(ABORT, ''ignoring this row would leave it half written; write to order_records'') WHERE   NOT (     OLD."cust" IS NEW."cust" AND OLD."name" IS NEW."name"   )   AND NOT EXISTS(     SELECT       1     FROM "order_records"     WHERE       "order_records"."id" = NEW."id"       AND "order_records"."id" IS NEW."id"       AND "order_records"."cust" IS NEW."cust"       AND "order_records"."item" IS NEW."item"       AND "order_records"."label" IS NEW."label"   ); DELETE FROM "customers" WHERE   "customers"."cust" = OLD."cust"   AND NOT EXISTS(     SELECT       1     FROM "order_records"     WHERE       "order_records"."cust" = OLD."cust"   ); END',
  'CREATE VIEW "orders" AS SELECT   "order_records"."id" AS "id",   "order_records"."cust" AS "cust",   "customers"."name" AS "name",   "order_records"."item" AS "item",   "order_records"."label" AS "label" FROM "order_records" LEFT JOIN "customers"   ON "customers"."cust" = "order_records"."cust"'
) THEN 1 END) = 7 FROM (
SELECT trim(replace(replace(m.sql, char(13), ''), char(10), ' '), '; ') AS item FROM main.sqlite_master AS m WHERE m.sql NOT NULL AND (m.tbl_name COLLATE NOCASE IN ('customers', 'order_records', 'orders') OR m.tbl_name GLOB 'unjoin old *'
  OR (m.type = 'table' AND EXISTS (SELECT 1 FROM pragma_foreign_key_list(m.name) WHERE "table" COLLATE NOCASE IN ('customers', 'order_records')))
  OR m.name IN (SELECT m.name FROM (SELECT m.name, replace(replace(replace(replace(replace(replace(replace(replace(replace(replace(lower(m.sql) || ' ', '"', ' '), '`', ' '), '[', ' '), ']', ' '), char(9), ' '), char(10), ' '), char(13), ' '), '    ', ' '), '  ', ' '), '  ', ' ') AS words FROM main.sqlite_master AS m WHERE m.rootpage = 0 AND NOT (m.tbl_name COLLATE NOCASE IN ('customers', 'order_records', 'orders') OR m.tbl_name GLOB 'unjoin old *') LIMIT -1) AS m WHERE EXISTS (SELECT 1 FROM (VALUES ('* from customers[ ,;()]*'), ('* join customers[ ,;()]*'), ('* into customers[ ,;()]*'), ('* update customers[ ,;()]*'), ('* from order_records[ ,;()]*'), ('* join order_records[ ,;()]*'), ('* into order_records[ ,;()]*'), ('* update order_records[ ,;()]*')) WHERE m.words GLOB column1)))
) AS found);

-- The view orders makes way for the table.
SAVEPOINT unjoin;
DROP VIEW "orders";

-- Set the outgoing tables aside, under names that exist only inside this transaction.
SAVEPOINT unjoin;
ALTER TABLE "order_records" RENAME TO "unjoin old order_records";
SAVEPOINT unjoin;
ALTER TABLE "customers" RENAME TO "unjoin old customers";

-- orders as it was defined, with the rows that the view has now.
SAVEPOINT unjoin;
CREATE TABLE orders (id INTEGER PRIMARY KEY, cust INTEGER, name TEXT, item INTEGER, label TEXT);
SAVEPOINT unjoin;
INSERT INTO "orders" (
  "id",
  "cust",
  "name",
  "item",
  "label"
)
SELECT
  "order_records"."id",
  "order_records"."cust",
  "customers"."name",
  "order_records"."item",
  "order_records"."label"
FROM "unjoin old order_records" AS "order_records"
LEFT JOIN "unjoin old customers" AS "customers"
  ON "customers"."cust" = "order_records"."cust"
ORDER BY
  "order_records"."rowid";

-- Prove that orders is the join of the new tables, value for value.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 3, (
  SELECT
    "pairs"."rows" = (
      SELECT
        COUNT(*)
      FROM "orders"
    )
    AND "pairs"."rows" = (
      SELECT
        COUNT(*)
      FROM "unjoin old order_records" AS "order_records"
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
    FROM "unjoin old order_records" AS "order_records"
    JOIN "orders"
      ON "orders"."id" = "order_records"."id"
    LEFT JOIN "unjoin old customers" AS "customers"
      ON "customers"."cust" = "order_records"."cust"
  ) AS "pairs"
);

-- orders has no place for a row of customers that the view does not show.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 4, NOT EXISTS(
  SELECT
    1
  FROM "unjoin old customers" AS "customers"
  WHERE
    NOT EXISTS(
      SELECT
        1
      FROM "unjoin old order_records" AS "order_records"
      WHERE
        "customers"."cust" = "order_records"."cust"
    )
);

-- orders has no place for a row of order_records that the view does not show.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 5, NOT EXISTS(
  SELECT
    1
  FROM "unjoin old order_records" AS "order_records"
  WHERE
    FALSE
);

-- Every row is accounted for, so the new tables can go.
SAVEPOINT unjoin;
DROP TABLE "unjoin old order_records";
SAVEPOINT unjoin;
DROP TABLE "unjoin old customers";

-- Every object must now be in place.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 6, (SELECT count(*) = 1 AND count(CASE WHEN item IN (
  'CREATE TABLE orders (id INTEGER PRIMARY KEY, cust INTEGER, name TEXT, item INTEGER, label TEXT)'
) THEN 1 END) = 1 FROM (
SELECT trim(replace(replace(m.sql, char(13), ''), char(10), ' '), '; ') AS item FROM main.sqlite_master AS m WHERE m.sql NOT NULL AND (m.tbl_name COLLATE NOCASE IN ('customers', 'order_records', 'orders') OR m.tbl_name GLOB 'unjoin old *')
) AS found);

-- Commit only if every check has passed.
SAVEPOINT unjoin;
INSERT OR ROLLBACK INTO temp."unjoin gate" SELECT (SELECT count(*) FROM temp."unjoin passed 1");
COMMIT;
PRAGMA legacy_alter_table = OFF;
DROP TABLE IF EXISTS temp."unjoin passed 1";
DROP TABLE IF EXISTS temp."unjoin gate";
