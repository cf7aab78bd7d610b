-- Splits orders on PostgreSQL. All the work is one DO statement, so it changes nothing unless every
-- check passes, even in a client that carries on after errors, such as psql with ON_ERROR_ROLLBACK.
BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL client_encoding = 'UTF8';
SET LOCAL standard_conforming_strings = on;
SET LOCAL extra_float_digits = 3;
SET LOCAL DateStyle = ISO;
SET LOCAL IntervalStyle = postgres;
SET LOCAL bytea_output = hex;
SET LOCAL row_security = off;
SET LOCAL enable_nestloop = off;
SET LOCAL jit = off;
SET LOCAL synchronize_seqscans = off;
SET LOCAL search_path = "public", pg_temp;

-- Move the rows and prove the result.
DO $unjoin$
BEGIN

-- The rows must be read as they are once the locks are held.
IF (current_setting('transaction_isolation') = 'read committed') IS NOT TRUE THEN
  RAISE USING MESSAGE = 'unjoin: this transaction could miss rows committed while it waits for its locks; run it at READ COMMITTED';
END IF;

-- Lock the tables, their views and their neighbours, waiting at most lock_timeout or 10s.
PERFORM set_config('lock_timeout', coalesce(nullif(current_setting('lock_timeout'), '0'), '10s'), true);
LOCK TABLE "orders" IN ACCESS EXCLUSIVE MODE;

-- The schema must be the one that was planned on.
IF ((SELECT md5(string_agg(format('%s %s', c.relname, fact), ';' ORDER BY c.relname, fact COLLATE "C"))
FROM pg_class c, LATERAL (
  WITH dependents AS (SELECT DISTINCT classid, objid, objsubid, deptype
    FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = c.oid)
  SELECT concat_ws(' ', relkind, relowner::regrole, relpersistence, reloptions, relreplident, reloftype::regtype,
    relrowsecurity, relforcerowsecurity, obj_description(c.oid, 'pg_class'))
  UNION SELECT concat_ws(' ', grantee::regrole, privilege_type, is_grantable)
    FROM aclexplode(nullif(coalesce(relacl, acldefault('r', relowner)), '{}'))
  UNION SELECT concat_ws(' ', row_number() OVER (ORDER BY attnum), attname, format_type(atttypid, atttypmod),
      attnotnull, attcollation::regcollation, attidentity, attgenerated, attstorage, attcompression, attstattarget,
      attoptions, col_description(c.oid, attnum), ARRAY(SELECT DISTINCT concat(grantee::regrole, privilege_type,
      is_grantable) FROM aclexplode(nullif(attacl, '{}')) ORDER BY 1))
    FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
  UNION SELECT concat_ws(' ', type, identity)
    FROM dependents, pg_identify_object(classid, objid, objsubid) WHERE deptype <> 'i'
  UNION SELECT regexp_replace(definition, '::text(\[\])?| AS \w+', '', 'g') FROM (
    SELECT pg_get_expr(adbin, adrelid, true) || attname
      FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum) WHERE adrelid = c.oid
    UNION SELECT concat(conname, pg_get_constraintdef(oid, true), obj_description(oid, 'pg_constraint'))
      FROM pg_constraint WHERE c.oid IN (conrelid, confrelid)
    UNION SELECT concat(pg_get_indexdef(indexrelid, 0, true), indisclustered, obj_description(indexrelid, 'pg_class'))
      FROM pg_index WHERE indrelid = c.oid
    UNION SELECT concat(pg_get_triggerdef(t.oid, true), tgenabled, (SELECT prosrc FROM pg_proc WHERE oid = tgfoid),
        obj_description(t.oid, 'pg_trigger'))
      FROM pg_trigger t WHERE tgrelid = c.oid AND NOT tgisinternal
    UNION SELECT (SELECT concat(pg_get_viewdef(ev_class, true), (SELECT reloptions FROM pg_class WHERE oid = ev_class))
        FROM pg_rewrite WHERE oid = objid)
      FROM dependents WHERE classid = 'pg_rewrite'::regclass
    UNION SELECT concat_ws(' ', seqrelid::regclass, seqincrement, seqmin, seqmax, seqcache, seqcycle)
      FROM pg_sequence WHERE seqrelid = ANY (ARRAY(SELECT objid FROM dependents WHERE classid = 'pg_class'::regclass))
    UNION SELECT inhparent::regclass::text FROM pg_inherits WHERE inhrelid = c.oid
    UNION SELECT pubname FROM pg_publication_tables WHERE tablename = c.relname
  ) definitions (definition)
) facts (fact)
WHERE c.oid IN (to_regclass('"orders"'), to_regclass('"customers"'), to_regclass('"order_records"'))) = '15daa92d7b080fab745c2d98841a9bfa') IS NOT TRUE THEN
  RAISE USING MESSAGE = 'unjoin: orders, or something that depends on it, is not as it was when this migration was planned, or a new table''s name is taken; plan again';
END IF;

-- Set the old tables aside.
ALTER TABLE "orders" RENAME TO "unjoin old orders";

-- customers: one row for each cust.
CREATE TABLE "customers" (
  "cust" integer NOT NULL,
  "name" text
);

-- order_records: one row for each old row.
CREATE TABLE "order_records" (
  "id" integer NOT NULL,
  "cust" integer,
  "item" integer,
  "label" text
);

-- Fill customers.
INSERT INTO "customers" (
  "cust",
  "name"
)
SELECT
  "orders"."cust",
  "orders"."name"
FROM "unjoin old orders" AS "orders"
WHERE
  "orders"."ctid" IN (
    SELECT
      MIN("orders"."ctid") AS "id"
    FROM "unjoin old orders" AS "orders"
    WHERE
      NOT (
        "orders"."cust" IS NULL
      )
    GROUP BY
      "orders"."cust"
  )
ORDER BY
  "orders"."ctid";
ANALYZE "customers";

-- Fill order_records.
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
ANALYZE "order_records";
CREATE INDEX "order_records_by_cust" ON "order_records" ("cust");

-- Prove that the join of the new tables is orders, value for value.
IF ((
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
          WHEN "orders"."id" IS NOT DISTINCT FROM "order_records"."id"
          AND "orders"."cust" IS NOT DISTINCT FROM "order_records"."cust"
          AND "orders"."name" IS NOT DISTINCT FROM "customers"."name"
          AND "orders"."item" IS NOT DISTINCT FROM "order_records"."item"
          AND "orders"."label" IS NOT DISTINCT FROM "order_records"."label"
          THEN 1
        END
      ) AS "matches"
    FROM "order_records"
    JOIN "unjoin old orders" AS "orders"
      ON "orders"."id" = "order_records"."id"
    LEFT JOIN "customers"
      ON "customers"."cust" = "order_records"."cust"
  ) AS "pairs"
)) IS NOT TRUE THEN
  RAISE USING MESSAGE = 'unjoin: the rows of orders no longer fit the plan; plan again';
END IF;

-- orders lives on as a view with the same columns, rows and owner.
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
ALTER VIEW "orders" OWNER TO unjoin;
ALTER TABLE "customers" OWNER TO unjoin;
ALTER TABLE "order_records" OWNER TO unjoin;

-- Every row is accounted for, so what it came from can go.
DROP TABLE "unjoin old orders";

-- What belonged to orders goes with its columns.
ALTER TABLE "order_records" ADD CONSTRAINT "orders_pkey" PRIMARY KEY (id);

-- Keys of the new tables.
ALTER TABLE "customers" ADD PRIMARY KEY ("cust");

-- Foreign keys.
ALTER TABLE "order_records" ADD FOREIGN KEY ("cust") REFERENCES "customers" ("cust") ON UPDATE CASCADE;

-- Writes to orders go to the new tables, and never change its other rows. They run as its owner, so
-- that a role needs only the privileges that it had.
CREATE FUNCTION "orders_write"() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = "public", pg_temp SET standard_conforming_strings = on SET extra_float_digits = 3
AS $write$
-- written by unjoin
BEGIN
IF TG_OP = 'INSERT' THEN
PERFORM 1 FROM "customers" WHERE "customers"."cust" = NEW."cust" FOR KEY SHARE;
IF (NOT (NEW."cust" IS NULL AND NEW."name" IS NULL) AND NEW."cust" IS NULL) THEN
  RAISE USING ERRCODE = 'integrity_constraint_violation', MESSAGE = 'cust cannot be NULL here: it identifies customers';
END IF;
INSERT INTO "customers" ("cust", "name") SELECT NEW."cust", NEW."name" WHERE NOT (NEW."cust" IS NULL AND NEW."name" IS NULL) AND NOT EXISTS(SELECT 1 FROM "customers" WHERE "customers"."cust" = NEW."cust") ON CONFLICT DO NOTHING;
IF (NOT (NEW."cust" IS NULL AND NEW."name" IS NULL) AND NOT EXISTS(SELECT 1 FROM "customers" WHERE "customers"."cust" = NEW."cust" AND (("customers"."name" = NEW."name" AND "customers"."name" IS NOT NULL AND NEW."name" IS NOT NULL) OR ("customers"."name" IS NULL AND NEW."name" IS NULL)))) THEN
  RAISE USING ERRCODE = 'integrity_constraint_violation', MESSAGE = 'rows with the same cust share name; give the values that customers has, or update customers instead';
END IF;
INSERT INTO "order_records" ("id", "cust", "item", "label") SELECT NEW."id", NEW."cust", NEW."item", NEW."label"
RETURNING "order_records"."id", "order_records"."cust", "order_records"."item", "order_records"."label" INTO NEW."id", NEW."cust", NEW."item", NEW."label";
IF NOT FOUND THEN RETURN NULL; END IF;
RETURN NEW;
ELSIF TG_OP = 'UPDATE' THEN
PERFORM 1 FROM "order_records" WHERE "order_records"."id" = OLD."id" FOR NO KEY UPDATE;
IF NOT FOUND THEN RETURN NULL; END IF;
IF NOT EXISTS(SELECT 1 FROM "order_records" LEFT JOIN "customers" ON "customers"."cust" = "order_records"."cust" WHERE (("order_records"."id" = OLD."id" AND "order_records"."id" IS NOT NULL AND OLD."id" IS NOT NULL) OR ("order_records"."id" IS NULL AND OLD."id" IS NULL)) AND (("order_records"."cust" = OLD."cust" AND "order_records"."cust" IS NOT NULL AND OLD."cust" IS NOT NULL) OR ("order_records"."cust" IS NULL AND OLD."cust" IS NULL)) AND (("customers"."name" = OLD."name" AND "customers"."name" IS NOT NULL AND OLD."name" IS NOT NULL) OR ("customers"."name" IS NULL AND OLD."name" IS NULL)) AND (("order_records"."item" = OLD."item" AND "order_records"."item" IS NOT NULL AND OLD."item" IS NOT NULL) OR ("order_records"."item" IS NULL AND OLD."item" IS NULL)) AND (("order_records"."label" = OLD."label" AND "order_records"."label" IS NOT NULL AND OLD."label" IS NOT NULL) OR ("order_records"."label" IS NULL AND OLD."label" IS NULL))) THEN
  RAISE USING ERRCODE = 'serialization_failure', MESSAGE = 'another transaction has changed this row of orders; run the statement again';
END IF;
PERFORM 1 FROM "customers" WHERE "customers"."cust" = NEW."cust" FOR KEY SHARE;
IF (NOT (NEW."cust" IS NULL AND NEW."name" IS NULL) AND NEW."cust" IS NULL) THEN
  RAISE USING ERRCODE = 'integrity_constraint_violation', MESSAGE = 'cust cannot be NULL here: it identifies customers';
END IF;
PERFORM 1 FROM "customers" WHERE "customers"."cust" = OLD."cust" AND "customers"."cust" = NEW."cust" AND NOT ((("customers"."name" = NEW."name" AND "customers"."name" IS NOT NULL AND NEW."name" IS NOT NULL) OR ("customers"."name" IS NULL AND NEW."name" IS NULL))) AND NOT EXISTS(SELECT 1 FROM "order_records" WHERE "order_records"."cust" = OLD."cust" LIMIT 1 OFFSET 1) FOR UPDATE;
IF FOUND THEN UPDATE "customers" SET "name" = NEW."name" WHERE "customers"."cust" = OLD."cust" AND "customers"."cust" = NEW."cust" AND NOT ((("customers"."name" = NEW."name" AND "customers"."name" IS NOT NULL AND NEW."name" IS NOT NULL) OR ("customers"."name" IS NULL AND NEW."name" IS NULL))) AND NOT EXISTS(SELECT 1 FROM "order_records" WHERE "order_records"."cust" = OLD."cust" LIMIT 1 OFFSET 1); END IF;
INSERT INTO "customers" ("cust", "name") SELECT NEW."cust", NEW."name" WHERE NOT (NEW."cust" IS NULL AND NEW."name" IS NULL) AND NOT EXISTS(SELECT 1 FROM "customers" WHERE "customers"."cust" = NEW."cust") ON CONFLICT DO NOTHING;
IF (NOT (NEW."cust" IS NULL AND NEW."name" IS NULL) AND NOT EXISTS(SELECT 1 FROM "customers" WHERE "customers"."cust" = NEW."cust" AND (("customers"."name" = NEW."name" AND "customers"."name" IS NOT NULL AND NEW."name" IS NOT NULL) OR ("customers"."name" IS NULL AND NEW."name" IS NULL)))) THEN
  RAISE USING ERRCODE = 'integrity_constraint_violation', MESSAGE = 'rows with the same cust share name; give the values that customers has, or update customers instead';
END IF;
UPDATE "order_records" SET "id" = NEW."id", "cust" = NEW."cust", "item" = NEW."item", "label" = NEW."label" WHERE "order_records"."id" = OLD."id"
RETURNING "order_records"."id", "order_records"."cust", "order_records"."item", "order_records"."label" INTO NEW."id", NEW."cust", NEW."item", NEW."label";
IF NOT FOUND THEN RETURN NULL; END IF;
PERFORM 1 FROM "customers" WHERE "customers"."cust" = OLD."cust" AND NOT EXISTS(SELECT 1 FROM "order_records" WHERE "order_records"."cust" = OLD."cust") FOR UPDATE;
IF FOUND THEN DELETE FROM "customers" WHERE "customers"."cust" = OLD."cust" AND NOT EXISTS(SELECT 1 FROM "order_records" WHERE "order_records"."cust" = OLD."cust"); END IF;
RETURN NEW;
ELSIF TG_OP = 'DELETE' THEN
PERFORM 1 FROM "order_records" WHERE "order_records"."id" = OLD."id" FOR NO KEY UPDATE;
IF NOT FOUND THEN RETURN NULL; END IF;
IF NOT EXISTS(SELECT 1 FROM "order_records" LEFT JOIN "customers" ON "customers"."cust" = "order_records"."cust" WHERE (("order_records"."id" = OLD."id" AND "order_records"."id" IS NOT NULL AND OLD."id" IS NOT NULL) OR ("order_records"."id" IS NULL AND OLD."id" IS NULL)) AND (("order_records"."cust" = OLD."cust" AND "order_records"."cust" IS NOT NULL AND OLD."cust" IS NOT NULL) OR ("order_records"."cust" IS NULL AND OLD."cust" IS NULL)) AND (("customers"."name" = OLD."name" AND "customers"."name" IS NOT NULL AND OLD."name" IS NOT NULL) OR ("customers"."name" IS NULL AND OLD."name" IS NULL)) AND (("order_records"."item" = OLD."item" AND "order_records"."item" IS NOT NULL AND OLD."item" IS NOT NULL) OR ("order_records"."item" IS NULL AND OLD."item" IS NULL)) AND (("order_records"."label" = OLD."label" AND "order_records"."label" IS NOT NULL AND OLD."label" IS NOT NULL) OR ("order_records"."label" IS NULL AND OLD."label" IS NULL))) THEN
  RAISE USING ERRCODE = 'serialization_failure', MESSAGE = 'another transaction has changed this row of orders; run the statement again';
END IF;
DELETE FROM "order_records" WHERE "order_records"."id" = OLD."id";
IF NOT FOUND THEN RETURN NULL; END IF;
PERFORM 1 FROM "customers" WHERE "customers"."cust" = OLD."cust" AND NOT EXISTS(SELECT 1 FROM "order_records" WHERE "order_records"."cust" = OLD."cust") FOR UPDATE;
IF FOUND THEN DELETE FROM "customers" WHERE "customers"."cust" = OLD."cust" AND NOT EXISTS(SELECT 1 FROM "order_records" WHERE "order_records"."cust" = OLD."cust"); END IF;
RETURN OLD;
END IF;
END
$write$;
CREATE TRIGGER "orders_write" INSTEAD OF INSERT OR UPDATE OR DELETE ON "orders"
FOR EACH ROW EXECUTE FUNCTION "orders_write"();

-- Each role may do what it might before, and no more.
ALTER FUNCTION "orders_write"() OWNER TO unjoin;
EXECUTE (
  SELECT coalesce(string_agg(format('REVOKE ALL ON %s FROM %s', object,
    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END), '; '), '')
  FROM (
    SELECT oid::regclass::text, relowner, relacl FROM pg_class WHERE oid = ANY (ARRAY['"orders"', '"customers"', '"order_records"']::regclass[])
      OR oid IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND refclassid = classid
        AND deptype = 'i' AND refobjid = ANY (ARRAY['"orders"', '"customers"', '"order_records"']::regclass[]))
    UNION ALL SELECT 'FUNCTION ' || oid::regprocedure, proowner, coalesce(proacl, acldefault('f', proowner))
      FROM pg_proc WHERE oid = ANY (ARRAY['"orders_write"()']::regprocedure[])
  ) created (object, owner, acl), aclexplode(nullif(acl, '{}')) WHERE grantee <> owner
);

-- Note the new definitions' digest, so that down.sql can tell whether they have changed.
EXECUTE format('COMMENT ON FUNCTION %s IS %L', '"orders_write"()', (SELECT md5(string_agg(format('%s %s', c.relname, fact), ';' ORDER BY c.relname, fact COLLATE "C"))
FROM pg_class c, LATERAL (
  WITH dependents AS (SELECT DISTINCT classid, objid, objsubid, deptype
    FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = c.oid)
  SELECT concat_ws(' ', relkind, relowner::regrole, relpersistence, reloptions, relreplident, reloftype::regtype,
    relrowsecurity, relforcerowsecurity, obj_description(c.oid, 'pg_class'))
  UNION SELECT concat_ws(' ', grantee::regrole, privilege_type, is_grantable)
    FROM aclexplode(nullif(coalesce(relacl, acldefault('r', relowner)), '{}'))
  UNION SELECT concat_ws(' ', row_number() OVER (ORDER BY attnum), attname, format_type(atttypid, atttypmod),
      attnotnull, attcollation::regcollation, attidentity, attgenerated, attstorage, attcompression, attstattarget,
      attoptions, col_description(c.oid, attnum), ARRAY(SELECT DISTINCT concat(grantee::regrole, privilege_type,
      is_grantable) FROM aclexplode(nullif(attacl, '{}')) ORDER BY 1))
    FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
  UNION SELECT concat_ws(' ', type, identity)
    FROM dependents, pg_identify_object(classid, objid, objsubid) WHERE deptype <> 'i'
  UNION SELECT regexp_replace(definition, '::text(\[\])?| AS \w+', '', 'g') FROM (
    SELECT pg_get_expr(adbin, adrelid, true) || attname
      FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum) WHERE adrelid = c.oid
    UNION SELECT concat(conname, pg_get_constraintdef(oid, true), obj_description(oid, 'pg_constraint'))
      FROM pg_constraint WHERE c.oid IN (conrelid, confrelid)
    UNION SELECT concat(pg_get_indexdef(indexrelid, 0, true), indisclustered, obj_description(indexrelid, 'pg_class'))
      FROM pg_index WHERE indrelid = c.oid
    UNION SELECT concat(pg_get_triggerdef(t.oid, true), tgenabled, (SELECT prosrc FROM pg_proc WHERE oid = tgfoid),
        obj_description(t.oid, 'pg_trigger'))
      FROM pg_trigger t WHERE tgrelid = c.oid AND NOT tgisinternal
    UNION SELECT (SELECT concat(pg_get_viewdef(ev_class, true), (SELECT reloptions FROM pg_class WHERE oid = ev_class))
        FROM pg_rewrite WHERE oid = objid)
      FROM dependents WHERE classid = 'pg_rewrite'::regclass
    UNION SELECT concat_ws(' ', seqrelid::regclass, seqincrement, seqmin, seqmax, seqcache, seqcycle)
      FROM pg_sequence WHERE seqrelid = ANY (ARRAY(SELECT objid FROM dependents WHERE classid = 'pg_class'::regclass))
    UNION SELECT inhparent::regclass::text FROM pg_inherits WHERE inhrelid = c.oid
    UNION SELECT pubname FROM pg_publication_tables WHERE tablename = c.relname
  ) definitions (definition)
) facts (fact)
WHERE c.oid IN (to_regclass('"orders"'), to_regclass('"customers"'), to_regclass('"order_records"'))));

END
$unjoin$;
COMMIT;
