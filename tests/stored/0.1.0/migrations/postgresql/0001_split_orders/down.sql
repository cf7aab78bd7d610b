-- Restores orders on PostgreSQL. All the work is one DO statement, so it changes nothing unless every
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

-- The schema must be the one that up.sql left: anything added to it would be lost or broken.
IF (obj_description(to_regprocedure('"orders_write"()'), 'pg_proc') IS NOT NULL) IS NOT TRUE THEN
  RAISE USING MESSAGE = 'unjoin: the tables behind orders are not as the migration left them, or something new uses them; undo those changes first';
END IF;

-- The rows must be read as they are once the locks are held.
IF (current_setting('transaction_isolation') = 'read committed') IS NOT TRUE THEN
  RAISE USING MESSAGE = 'unjoin: this transaction could miss rows committed while it waits for its locks; run it at READ COMMITTED';
END IF;

-- Lock the tables, their views and their neighbours, waiting at most lock_timeout or 10s.
PERFORM set_config('lock_timeout', coalesce(nullif(current_setting('lock_timeout'), '0'), '10s'), true);
LOCK TABLE "orders", "customers", "order_records" IN ACCESS EXCLUSIVE MODE;

-- The schema must be the one that up.sql left: anything added to it would be lost or broken.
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
WHERE c.oid IN (to_regclass('"orders"'), to_regclass('"customers"'), to_regclass('"order_records"'))) = obj_description(to_regprocedure('"orders_write"()'), 'pg_proc')) IS NOT TRUE THEN
  RAISE USING MESSAGE = 'unjoin: the tables behind orders are not as the migration left them, or something new uses them; undo those changes first';
END IF;

-- Set the views aside.
ALTER TABLE "orders" RENAME TO "unjoin old orders";

-- orders as it was defined, with the rows that the view has now.
CREATE TABLE "orders" (
  "id" integer NOT NULL,
  "cust" integer,
  "name" text,
  "item" integer,
  "label" text
);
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
FROM "order_records"
LEFT JOIN "customers"
  ON "customers"."cust" = "order_records"."cust"
ORDER BY
  "order_records"."ctid";
ANALYZE "orders";

-- Prove that orders is the join of the new tables, value for value.
IF ((
  SELECT
    "pairs"."rows" = (
      SELECT
        COUNT(*)
      FROM "orders"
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
    JOIN "orders"
      ON "orders"."id" = "order_records"."id"
    LEFT JOIN "customers"
      ON "customers"."cust" = "order_records"."cust"
  ) AS "pairs"
)) IS NOT TRUE THEN
  RAISE USING MESSAGE = 'unjoin: orders cannot hold the rows that the view has now; correct them and revert again';
END IF;
ALTER TABLE "orders" OWNER TO unjoin;

-- orders has no place for a row of customers that the view does not show.
IF (NOT EXISTS(
  SELECT
    1
  FROM "customers"
  WHERE
    NOT EXISTS(
      SELECT
        1
      FROM "order_records"
      WHERE
        "customers"."cust" = "order_records"."cust"
    )
)) IS NOT TRUE THEN
  RAISE USING MESSAGE = 'unjoin: customers has rows that are in no row of orders, and reverting would lose them; delete them, or add rows to orders that use them';
END IF;

-- orders has no place for a row of order_records that the view does not show.
IF (NOT EXISTS(
  SELECT
    1
  FROM "order_records"
  WHERE
    FALSE
)) IS NOT TRUE THEN
  RAISE USING MESSAGE = 'unjoin: order_records has rows that are in no row of orders, and reverting would lose them; delete them, or add rows to orders that use them';
END IF;

-- Every row is accounted for, so what it came from can go.
DROP VIEW "unjoin old orders";
DROP FUNCTION "orders_write"();
DROP TABLE "customers", "order_records";

-- Restore what belongs to orders.
ALTER TABLE "orders" ADD CONSTRAINT "orders_pkey" PRIMARY KEY (id);

-- Each role may do what it might before, and no more.
EXECUTE (
  SELECT coalesce(string_agg(format('REVOKE ALL ON %s FROM %s', object,
    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END), '; '), '')
  FROM (
    SELECT oid::regclass::text, relowner, relacl FROM pg_class WHERE oid = ANY (ARRAY['"orders"']::regclass[])
      OR oid IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND refclassid = classid
        AND deptype = 'i' AND refobjid = ANY (ARRAY['"orders"']::regclass[]))
    UNION ALL SELECT 'FUNCTION ' || oid::regprocedure, proowner, coalesce(proacl, acldefault('f', proowner))
      FROM pg_proc WHERE oid = ANY (ARRAY[]::regprocedure[])
  ) created (object, owner, acl), aclexplode(nullif(acl, '{}')) WHERE grantee <> owner
);

END
$unjoin$;
COMMIT;
