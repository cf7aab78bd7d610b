"""The routines that every migration has alike. They read the catalog when they run, so a script travels."""

from unjoin.engines.postgresql.ddl.checks import EXPECT

# The first lock stops no reader or writer, and waiting for it makes autovacuum give way.
BRIEFLY = """\
CREATE OR REPLACE PROCEDURE pg_temp.briefly(tables text, statements text) LANGUAGE plpgsql AS $$
DECLARE deadline timestamptz := clock_timestamp() + current_setting('lock_timeout')::interval; BEGIN
  LOOP BEGIN SET LOCAL lock_timeout = '3s'; EXECUTE 'LOCK ' || tables || ' IN SHARE UPDATE EXCLUSIVE MODE';
    SET LOCAL lock_timeout = '20ms'; EXECUTE statements; RETURN;
    EXCEPTION WHEN lock_not_available OR deadlock_detected THEN IF clock_timestamp() > deadline THEN RAISE; END IF; END;
    PERFORM pg_sleep(0.05 + random() / 10); END LOOP; END $$"""

# Before version 14 no scan can begin at a page, so there is only one batch.
# An UPDATE moves rows to new pages, so it gives the size at which to stop, or it would follow them for ever.
IN_BATCHES = """\
CREATE PROCEDURE {name}(source regclass, pages int, statement text, size bigint = NULL) LANGUAGE plpgsql AS $$
DECLARE page bigint := (SELECT coalesce(max(place::bigint), 0) FROM {work} WHERE what = statement); BEGIN
  IF current_setting('server_version_num')::int < 140000 THEN pages := 1 << 30; END IF;
  WHILE page * 8192 < coalesce(size, pg_relation_size(source)) LOOP
    EXECUTE format(statement, format('(%s,0)', page), format('(%s,0)', page + pages)); page := page + pages;
    INSERT INTO {work} (what, place) VALUES (statement, page); COMMIT; END LOOP; END $$"""
IN_BATCHES_ABOUT = "Runs a statement on each stretch of a table's pages, and commits. A second run goes on from there."

ADD = """\
CREATE PROCEDURE {name}(first tid, last tid, statement text) LANGUAGE plpgsql AS $$ BEGIN
  IF EXISTS (SELECT FROM {work} WHERE what = statement) THEN RAISE unique_violation; END IF;
  EXECUTE statement USING first, last;
  EXCEPTION WHEN unique_violation THEN INSERT INTO {work} (what) VALUES (statement);
    EXECUTE statement || ' ON CONFLICT DO NOTHING' USING first, last; END $$"""
ADD_ABOUT = "Runs an INSERT. Once that has met a row that a trigger added, it passes over those, at half the speed."

SECURE = """\
CREATE PROCEDURE {name}(is_logged bool) LANGUAGE plpgsql AS $$ DECLARE t record; BEGIN
  FOR t IN SELECT * FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid WHERE tgname ~ '^{prefix}'
    AND pronamespace = {schema} LOOP
    EXECUTE format('ALTER TABLE %s %s TRIGGER %I', t.tgrelid::regclass,
      CASE WHEN is_logged OR t.tgname !~ 'log$' THEN 'ENABLE ALWAYS' ELSE 'DISABLE' END, t.tgname);
    EXECUTE format('ALTER FUNCTION %s OWNER TO %s; REVOKE ALL ON FUNCTION %1$s FROM PUBLIC%3$s', t.tgfoid::regprocedure,
      (SELECT relowner::regrole FROM pg_class WHERE oid = {owned}::regclass),
      (SELECT string_agg(', ' || grantee::regrole, '') FROM aclexplode(t.proacl) WHERE grantee NOT IN (0, t.proowner)));
  END LOOP; END $$"""
SECURE_ABOUT = "Has the triggers fire in replica mode too, and gives their functions to the tables' owner alone."

# With `only_columns` it adds the privileges on those and no others. An empty list leaves the target to its owner.
# Without `by_name`, the target's columns are not those of the sources that have their names.
SHARE = """\
CREATE PROCEDURE {name}(target regclass, sources text[], only_columns name[] = NULL, by_name bool = true)
LANGUAGE plpgsql AS $$ DECLARE s pg_class; g record; is_view bool := pg_get_viewdef(target) IS NOT NULL; BEGIN
  SELECT * INTO s FROM pg_class WHERE oid = ANY (sources::regclass[]) ORDER BY relrowsecurity DESC, oid LIMIT 1;
  EXECUTE format('ALTER TABLE %s OWNER TO %s', target, s.relowner::regrole);
  EXECUTE (SELECT coalesce(string_agg(format('REVOKE ALL ON %s FROM %s', target, coalesce(nullif(grantee,
    0)::regrole::text, 'PUBLIC')), ';'), '') FROM pg_class, aclexplode(relacl)
    WHERE oid = target AND grantee <> relowner AND coalesce(only_columns = '{{}}', true));
  IF s.relrowsecurity AND is_view AND current_setting('server_version_num')::int < 150000 THEN RETURN;
  ELSIF s.relrowsecurity AND only_columns IS NULL THEN EXECUTE format('ALTER TABLE %s %s', target,
    CASE WHEN is_view THEN 'SET (security_invoker)' ELSE 'ENABLE ROW LEVEL SECURITY' END); END IF;
  FOR g IN SELECT privilege_type, attname, grantee, bool_and(is_grantable) AS may_grant FROM (
      SELECT oid, NULL, relacl FROM pg_class WHERE only_columns IS NULL UNION ALL SELECT attrelid, attname, attacl
      FROM pg_attribute WHERE attname IN (SELECT attname FROM pg_attribute WHERE attrelid = target AND attnum > 0
        AND NOT attisdropped AND coalesce(attname = ANY(only_columns), by_name))) a (oid, attname, acl), aclexplode(acl)
    WHERE oid = ANY (sources::regclass[]) AND grantee <> s.relowner AND (privilege_type = 'SELECT' OR NOT is_view)
    GROUP BY 1, 2, 3 HAVING count(DISTINCT oid) = cardinality(sources)
  LOOP EXECUTE format('GRANT %s %s ON %s TO %s %s', g.privilege_type, '(' || quote_ident(g.attname) || ')', target,
    coalesce(nullif(g.grantee, 0)::regrole::text, 'PUBLIC'), CASE WHEN g.may_grant THEN 'WITH GRANT OPTION' END);
  END LOOP; END $$"""
SHARE_ABOUT = "Gives a table or view the owner of others, their row security, and the privileges that they all grant."

# A view that is redefined through its rule would afterwards be printed differently, from version 16 on.
_REDEFINITION = """CASE rulename WHEN '_RETURN' THEN format('CREATE OR REPLACE VIEW %s %s AS %s', ev_class::regclass,
      (SELECT 'WITH (' || array_to_string(reloptions, ', ') || ')' FROM pg_class WHERE oid = ev_class),
      pg_get_viewdef(ev_class)) ELSE 'CREATE OR REPLACE' || substr(pg_get_ruledef(r.oid), 7) END"""
REBIND = f"""\
CREATE OR REPLACE PROCEDURE pg_temp.rebind(old regclass, new regclass, columns name[] = NULL) LANGUAGE plpgsql AS $$
DECLARE rules text := (SELECT string_agg(DISTINCT {_REDEFINITION}, '')
    FROM pg_rewrite r JOIN pg_depend ON (classid, objid, refobjid) = (r.tableoid, r.oid, old)
      LEFT JOIN pg_attribute ON (attrelid, attnum) = (old, refobjsubid)
    WHERE rulename = '_RETURN' AND ev_class NOT IN (old, new) AND (columns IS NULL OR attname = ANY (columns)
      OR ev_action::text ~ (SELECT ':varattno 0 :vartype ' || reltype || ' ' FROM pg_class WHERE oid = old)));
  swap text := (SELECT format('ALTER TABLE %1$s.%2$I RENAME TO "unjoin swap"; ALTER TABLE %1$s.%3$I RENAME TO %2$I;'
    'ALTER TABLE %1$s."unjoin swap" RENAME TO %3$I;', a.relnamespace::regnamespace, a.relname, b.relname)
    FROM pg_class a, pg_class b WHERE (a.oid, b.oid) = (old, new));
BEGIN EXECUTE coalesce(swap || rules || swap, ''); END $$"""

QUIETLY = """\
CREATE OR REPLACE PROCEDURE pg_temp.quietly(target regclass, statement text) LANGUAGE plpgsql AS $$
DECLARE off text; back text;
BEGIN
  SELECT string_agg(format('ALTER TABLE %s DISABLE %s %I;', target, kind, name), ''), string_agg(format(
    'ALTER TABLE %s ENABLE %s %s %I;', target, CASE mode WHEN 'A' THEN 'ALWAYS' END, kind, name), '') INTO off, back
  FROM (SELECT 'TRIGGER', tgname, tgenabled FROM pg_trigger
      WHERE tgrelid = target AND NOT tgisinternal AND tgtype & 16 > 0 AND tgname NOT LIKE 'unjoin %'
    UNION ALL SELECT 'RULE', rulename, ev_enabled FROM pg_rewrite WHERE ev_class = target AND ev_type = '2'
  ) AS fired (kind, name, mode) WHERE mode IN ('O', 'A');
  SET CONSTRAINTS ALL IMMEDIATE;
  EXECUTE concat(off, statement, ';', back);
END $$"""

# A column can be added only at the end. So each from the first that is out of place is added again, and takes over
# what depends on the old one. DROP COLUMN refuses if anything else does. One UPDATE copies those and fills the moved
# ones from `old_rows`, which is read through a view because a view follows a column that is renamed.
# Dropped columns count against the limit of 1,600. In a table too crowded for that way, each place instead takes the
# type, the values and the name of the column that belongs there. That rewrites the table, and suits only plain columns.
RESTORE = f"""\
CREATE OR REPLACE PROCEDURE pg_temp.restore(target regclass, wanted name[], leaving name[], old_rows text)
LANGUAGE plpgsql AS $$ DECLARE
  present name[] := ARRAY(SELECT attname FROM pg_attribute
    WHERE attrelid = target AND attnum > 0 AND NOT attisdropped AND attname <> ALL (leaving) ORDER BY attnum);
  filled name[]; filling text; renaming text; shifting text; is_plain bool;
  moving name[]; numbers int2[]; before text; adding text; copying text; after text; dropping text;
BEGIN
  wanted := wanted || ARRAY(SELECT name FROM unnest(present) AS name WHERE name <> ALL (wanted));
  moving := wanted[(SELECT min(i) FROM generate_subscripts(wanted, 1) AS i WHERE wanted[i] <> present[i] OR wanted[i]
    IN (SELECT attname FROM pg_attribute WHERE attrelid = target AND attgenerated <> '')):];
  IF wanted = present THEN moving := '{{}}'; END IF;
  numbers := ARRAY(SELECT attnum FROM pg_attribute WHERE attrelid = target AND attname = ANY (moving) ORDER BY 1);
  SELECT min(ev_class::regclass::text) INTO before FROM pg_depend JOIN pg_rewrite r ON (classid, objid) = (r.tableoid,
    r.oid) JOIN pg_class c ON c.oid = ev_class
  WHERE refobjid = target AND refobjsubid = ANY (numbers) AND relkind = 'm';
  IF before IS NOT NULL THEN RAISE 'unjoin: the materialized view % holds the columns of % out of their old order; '
    'drop it, revert, and create it again', before, target; END IF;
  WITH dependent AS (
    SELECT DISTINCT classid, objid FROM pg_depend
    WHERE refclassid = 'pg_class'::regclass AND refobjid = target AND refobjsubid = ANY (numbers)
  ), constraints AS (
    SELECT k.* FROM pg_constraint k WHERE contype <> 't' AND ((k.tableoid, k.oid) IN (TABLE dependent)
      OR ('pg_class'::regclass, conindid) IN (TABLE dependent) OR contype = 'f' AND conindid IN (
        SELECT conindid FROM pg_constraint u WHERE contype <> 'f' AND (u.tableoid, u.oid) IN (TABLE dependent)))
  ), indexes AS (
    SELECT i.*, c.relname, c.reloptions, c.reltablespace, indexrelid IN (
      SELECT conindid FROM constraints WHERE contype <> 'f') AS is_constraint
    FROM pg_index i JOIN pg_class c ON c.oid = indexrelid
    WHERE (c.tableoid, c.oid) IN (TABLE dependent) OR c.oid IN (SELECT conindid FROM constraints WHERE contype <> 'f')
  ), statements (turn, undo, redo) AS (
    SELECT CASE contype WHEN 'f' THEN 3 WHEN 'n' THEN 0 ELSE 1 END,
      format('ALTER TABLE %s DROP CONSTRAINT %I;', conrelid::regclass, conname),
      format('ALTER TABLE %s ADD CONSTRAINT %I %s; COMMENT ON CONSTRAINT %2$I ON %1$s IS %4$L;', conrelid::regclass,
        conname, pg_get_constraintdef(oid), obj_description(oid, 'pg_constraint')) FROM constraints
    UNION ALL SELECT 2, CASE WHEN NOT is_constraint THEN format('DROP INDEX %s;', indexrelid::regclass) END,
      concat(CASE WHEN NOT is_constraint THEN pg_get_indexdef(indexrelid) || ';' END,
      format('COMMENT ON INDEX %s IS %L;', indexrelid::regclass, obj_description(indexrelid, 'pg_class')),
      'ALTER INDEX ' || indexrelid::regclass || ' SET (' || array_to_string(reloptions, ', ') || ');',
      (SELECT format('ALTER INDEX %s SET TABLESPACE %I;', indexrelid::regclass, spcname) FROM pg_tablespace
        WHERE oid = reltablespace),
      CASE WHEN indisclustered THEN format('ALTER TABLE %s CLUSTER ON %I;', target, relname) END,
      CASE WHEN indisreplident THEN format('ALTER TABLE %s REPLICA IDENTITY USING INDEX %I;', target, relname) END)
      FROM indexes
    UNION ALL SELECT 4, format('DROP TRIGGER %I ON %s;', tgname, tgrelid::regclass), format(
      '%s; COMMENT ON TRIGGER %I ON %s IS %L; ALTER TABLE %3$s %5$s TRIGGER %2$I;', pg_get_triggerdef(oid), tgname,
      tgrelid::regclass, obj_description(oid, 'pg_trigger'), CASE tgenabled WHEN 'D' THEN 'DISABLE'
        WHEN 'R' THEN 'ENABLE REPLICA' WHEN 'A' THEN 'ENABLE ALWAYS' ELSE 'ENABLE' END)
      FROM pg_trigger WHERE (tableoid, oid) IN (TABLE dependent)
    UNION ALL SELECT 4, format('DROP STATISTICS %s.%I;', stxnamespace::regnamespace, stxname),
      pg_get_statisticsobjdef(oid) || ';' FROM pg_statistic_ext WHERE (tableoid, oid) IN (TABLE dependent)
  )
  SELECT string_agg(undo, '' ORDER BY turn DESC), string_agg(redo, '' ORDER BY turn), concat(
    (SELECT string_agg({_REDEFINITION}, '')
      FROM pg_rewrite r WHERE (tableoid, oid) IN (TABLE dependent)),
    (SELECT string_agg(pg_get_functiondef(objid) || ';', '') FROM dependent WHERE classid = 'pg_proc'::regclass),
    (SELECT string_agg(concat(format('ALTER POLICY %I ON %s', polname, polrelid::regclass),
      ' USING (' || pg_get_expr(polqual, polrelid) || ')',
      ' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')', ';'), '')
      FROM pg_policy WHERE (tableoid, oid) IN (TABLE dependent)))
  INTO before, after, dropping FROM statements;
  EXECUTE 'CREATE TEMP VIEW "unjoin rows" AS ' || old_rows;
  SELECT array_agg(attname), string_agg(format('%I = o.%1$I', attname), ', ') INTO filled, filling
  FROM pg_attribute WHERE attrelid = 'pg_temp."unjoin rows"'::regclass AND attnum > 1;
  WITH columns AS (
    SELECT a.*, to_jsonb(a) ->> 'attcompression' AS compression, t.typstorage, t.typcollation, t.typtype, s.*,
      format('ALTER TABLE %s ALTER %I ', target, attname) AS altering, pg_get_expr(adbin, adrelid) AS expression,
      'unjoin old ' || attnum AS aside, array_position(moving, attname) AS turn,
      typtype <> 'd' AND NOT EXISTS (SELECT FROM pg_depend WHERE (refobjid, refobjsubid) = (attrelid, attnum)
        AND classid NOT IN ('pg_rewrite'::regclass, 'pg_constraint'::regclass) AND objid IS DISTINCT FROM d.oid
      ) AS is_emptied -- as it is copied, since a row with every value twice may not fit its page
    FROM pg_attribute a JOIN pg_type t ON t.oid = atttypid
      LEFT JOIN pg_attrdef d ON (adrelid, adnum) = (attrelid, attnum)
      LEFT JOIN pg_sequence s ON seqrelid = pg_get_serial_sequence(target::text, attname)::regclass
    WHERE attrelid = target AND attnum = ANY (numbers)
  )
  SELECT
    dropping = '' AND bool_and(attgenerated = '' AND num_nonnulls(seqrelid, attacl, attoptions) = 0
      AND coalesce(attstattarget, -1) = -1),
    concat('ALTER TABLE ', target, string_agg(format(' ALTER %1$I DROP DEFAULT, ALTER %1$I DROP NOT NULL, ALTER %1$I '
      'TYPE %2$s%3$s USING %4$I', 'unjoin old ' || numbers[turn], format_type(atttypid, atttypmod),
      ' COLLATE ' || nullif(attcollation, typcollation)::regcollation, aside), ','), ';',
      string_agg(format('ALTER TABLE %s RENAME %I TO %I;', target, 'unjoin old ' || numbers[turn], attname), '')),
    string_agg(concat(CASE WHEN is_emptied THEN altering || 'DROP NOT NULL;' END,
      format('ALTER TABLE %s RENAME %I TO %I;', target, attname, aside)), ''),
    string_agg(concat(format('ALTER TABLE %s ADD %I %s', target, attname, format_type(atttypid, atttypmod)),
      ' COLLATE ' || nullif(attcollation, typcollation)::regcollation, CASE WHEN attgenerated <> '' THEN format(
        ' GENERATED ALWAYS AS (%s) %s', expression, CASE attgenerated WHEN 's' THEN 'STORED' END)
        WHEN typtype = 'd' THEN format(' DEFAULT ((ARRAY[]::%s[])[1]); %s DROP DEFAULT', atttypid::regtype, altering)
      END, ';',
      CASE WHEN attidentity = '' THEN 'ALTER SEQUENCE ' || seqrelid::regclass
        || format(' OWNED BY %s.%I;', target, attname) END
    ), '' ORDER BY turn),
    string_agg(format('%I = t.%I' || CASE WHEN is_emptied THEN ', %2$I = NULL' ELSE '' END, attname, aside), ', ')
      FILTER (WHERE attgenerated = '' AND array_position(filled, attname) IS NULL),
    concat(dropping, string_agg(format('ALTER TABLE %s DROP %I;', target, aside), '' ORDER BY attgenerated DESC)),
    concat(after, string_agg(concat(
      CASE WHEN attnotnull THEN altering || 'SET NOT NULL;' END,
      CASE WHEN attgenerated = '' THEN altering || 'SET DEFAULT ' || expression || ';' END,
      CASE WHEN attidentity <> '' THEN altering || format('ADD GENERATED %s AS IDENTITY (SEQUENCE NAME %s START %s '
        'INCREMENT %s MINVALUE %s MAXVALUE %s CACHE %s %s); SELECT setval(%2$L, %9$s, %10$L);',
        CASE attidentity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END, seqrelid::regclass, seqstart, seqincrement,
        seqmin, seqmax, seqcache, CASE WHEN seqcycle THEN 'CYCLE' END,
        coalesce(pg_sequence_last_value(seqrelid), seqstart),
        pg_sequence_last_value(seqrelid) IS NOT NULL) END,
      altering || 'SET STATISTICS ' || nullif(attstattarget, -1) || ';',
      altering || 'SET (' || array_to_string(attoptions, ', ') || ');',
      altering || 'SET STORAGE ' || CASE nullif(attstorage, typstorage) WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL'
        WHEN 'm' THEN 'MAIN' WHEN 'x' THEN 'EXTENDED' END || ';',
      altering || 'SET COMPRESSION ' || CASE compression WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END || ';',
      format('COMMENT ON COLUMN %s.%I IS %L;', target, attname, col_description(target, attnum)),
      (SELECT string_agg(format('GRANT %s %s TO %s %s;', privilege_type, object, coalesce(
        nullif(grantee, 0)::regrole::text, 'PUBLIC'), CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END), '')
      FROM (SELECT format('(%I) ON %s', attname, target), attacl UNION ALL SELECT 'ON ' || oid::regclass, relacl
        FROM pg_class WHERE oid = seqrelid AND attidentity <> '') AS acls (object, acl), aclexplode(acl))
    ), '' ORDER BY turn))
  INTO is_plain, shifting, renaming, adding, copying, dropping, after FROM columns;
  IF cardinality(moving) + (SELECT relnatts FROM pg_class WHERE oid = target) <= 1600 THEN
    EXECUTE concat(before, renaming, adding);
  ELSIF is_plain THEN EXECUTE concat(before); copying := NULL; dropping := renaming || shifting;
  ELSE RAISE 'unjoin: to restore the order of its columns, % would pass the 1,600 that PostgreSQL allows, dropped ones '
    'included; drop any views of it for now, or else copy the rows from the flat view', target; END IF;
  CALL pg_temp.quietly(target, format('DO %L', format($do$ DECLARE unjoin_written bigint; BEGIN
    UPDATE %s AS t SET %s FROM pg_temp."unjoin rows" AS o WHERE t.ctid = o."unjoin place";
    GET DIAGNOSTICS unjoin_written = ROW_COUNT; IF unjoin_written <> (SELECT count(*) FROM %1$s) THEN
      RAISE 'unjoin: the new tables do not give back every row of %%; see unjoin verify', %1$L; END IF; END $do$,
    target, concat_ws(', ', filling, copying))));
  EXECUTE concat('DROP VIEW pg_temp."unjoin rows";', dropping, after);
END $$"""

ABOUT = {
    BRIEFLY: "Runs statements that need a strong lock. It waits 20 ms at a time, so the application never queues up.",
    EXPECT: "Refuses, saying what differs, if a planned column is missing or something unknown would be lost.",
    REBIND: "Has the views that read some columns of one relation read another. The two swap names meanwhile.",
    QUIETLY: "Runs an UPDATE that fires none of the table's own triggers or rules.",
    RESTORE: "Fills a table's moved columns and puts all in order, and keeps all that depends on them.",
}
"""In the order in which a script defines them."""
