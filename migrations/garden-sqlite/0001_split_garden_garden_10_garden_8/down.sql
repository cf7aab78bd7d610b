-- Restores garden, garden_10 and garden_8 on SQLite. It is one transaction, which changes nothing
-- unless every check passes, even in a shell that carries on after errors: a SAVEPOINT before each
-- write opens a transaction if an error has ended ours, each check that passes leaves a row, and the
-- last INSERT rolls everything back unless all those rows are there. It leaves PRAGMA foreign_keys off
-- for the connection that runs it.
PRAGMA foreign_keys = OFF;
PRAGMA legacy_alter_table = ON;
PRAGMA cache_size = -200000;
DROP TABLE IF EXISTS temp."unjoin passed 1";
DROP TABLE IF EXISTS temp."unjoin gate";
CREATE TEMP TABLE "unjoin passed 1" (
  step INTEGER PRIMARY KEY,
  holds,
  CONSTRAINT "unjoin: foreign keys could not be turned off; run this outside any transaction" CHECK (step <> 1 OR holds IS 1),
  CONSTRAINT "unjoin: the tables behind garden, garden_10 and garden_8 are not as the migration left them, or something new uses them; undo those changes first" CHECK (step <> 2 OR holds IS 1),
  CONSTRAINT "unjoin: garden cannot hold the rows that the view has now; correct them and revert again" CHECK (step <> 3 OR holds IS 1),
  CONSTRAINT "unjoin: garden_10 cannot hold the rows that the view has now; correct them and revert again" CHECK (step <> 4 OR holds IS 1),
  CONSTRAINT "unjoin: garden_8 cannot hold the rows that the view has now; correct them and revert again" CHECK (step <> 5 OR holds IS 1),
  CONSTRAINT "unjoin: plant_colour_scent has rows that are in no row of garden, and reverting would lose them; delete them, or add rows to garden that use them" CHECK (step <> 6 OR holds IS 1),
  CONSTRAINT "unjoin: plant_location has rows that are in no row of garden, and reverting would lose them; delete them, or add rows to garden that use them" CHECK (step <> 7 OR holds IS 1),
  CONSTRAINT "unjoin: plant_colour has rows that are in no row of garden_10, and reverting would lose them; delete them, or add rows to garden_10 that use them" CHECK (step <> 8 OR holds IS 1),
  CONSTRAINT "unjoin: garden_10_plant_location has rows that are in no row of garden_10, and reverting would lose them; delete them, or add rows to garden_10 that use them" CHECK (step <> 9 OR holds IS 1),
  CONSTRAINT "unjoin: garden_8_plant_colour has rows that are in no row of garden_8, and reverting would lose them; delete them, or add rows to garden_8 that use them" CHECK (step <> 10 OR holds IS 1),
  CONSTRAINT "unjoin: garden_8_plant_location has rows that are in no row of garden_8, and reverting would lose them; delete them, or add rows to garden_8 that use them" CHECK (step <> 11 OR holds IS 1),
  CONSTRAINT "unjoin: an earlier step failed; see its error" CHECK (step <> 12 OR holds IS 1)
);
CREATE TEMP TABLE "unjoin gate" (passed CONSTRAINT "unjoin: a check failed, so all is rolled back" CHECK (passed = 12));
BEGIN IMMEDIATE;

-- With foreign keys on, DROP TABLE would empty the tables that cascade from it.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 1, (SELECT foreign_keys FROM pragma_foreign_keys) = 0 AND (SELECT * FROM pragma_legacy_alter_table) = 1;

-- The schema must be the one that up.sql left: anything added to it would be lost or broken.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 2, (SELECT count(*) = 18 AND count(CASE WHEN item IN (
  'CREATE TABLE "garden_10_plant_location" (   plant TEXT NOT NULL,   location TEXT NOT NULL,   PRIMARY KEY ("plant", "location") )',
  'CREATE TABLE "garden_8_plant_colour" (   plant TEXT NOT NULL,   colour TEXT NOT NULL,   PRIMARY KEY ("plant", "colour") )',
  'CREATE TABLE "garden_8_plant_location" (   plant TEXT NOT NULL,   location TEXT NOT NULL,   PRIMARY KEY ("plant", "location") )',
  'CREATE TABLE "plant_colour" (   plant TEXT NOT NULL,   colour TEXT NOT NULL,   PRIMARY KEY ("plant", "colour") )',
  'CREATE TABLE "plant_colour_scent" (   plant TEXT NOT NULL,   colour TEXT NOT NULL,   scent TEXT NOT NULL,   PRIMARY KEY ("plant", "colour", "scent") )',
  'CREATE TABLE "plant_location" (   plant TEXT NOT NULL,   location TEXT NOT NULL,   PRIMARY KEY ("plant", "location") )',
  'CREATE TRIGGER "garden_10_delete" INSTEAD OF DELETE ON "garden_10" BEGIN SELECT   RAISE(     ABORT,     ''this would remove other rows of garden_10 too; write to garden_10_plant_location or plant_colour instead''   ) WHERE   EXISTS(     SELECT       1     FROM "plant_colour"     WHERE       "plant_colour"."plant" IS OLD."plant"       AND NOT (         "plant_colour"."plant" IS OLD."plant" AND "plant_colour"."colour" IS OLD."colour"       )   )   AND EXISTS(     SELECT       1     FROM "garden_10_plant_location"     WHERE       "garden_10_plant_location"."plant" IS OLD."plant"       AND NOT (         "garden_10_plant_location"."plant" IS OLD."plant"         AND "garden_10_plant_location"."location" IS OLD."location"       )   ); DELETE FROM "garden_10_plant_location" WHERE   "garden_10_plant_location"."plant" IS OLD."plant"   AND "garden_10_plant_location"."location" IS OLD."location"   AND NOT EXISTS(     SELECT       1     FROM "plant_colour"     WHERE       "plant_colour"."plant" IS OLD."plant"       AND NOT (         "plant_colour"."plant" IS OLD."plant" AND "plant_colour"."colour" IS OLD."colour"       )   ); DELETE FROM "plant_colour" WHERE   "plant_colour"."plant" IS OLD."plant"   AND "plant_colour"."colour" IS OLD."colour"   AND NOT EXISTS(     SELECT       1     FROM "garden_10_plant_location"     WHERE       "garden_10_plant_location"."plant" IS OLD."plant"       AND NOT (         "garden_10_plant_location"."plant" IS OLD."plant"         AND "garden_10_plant_location"."location" IS OLD."location"       )   ); END',
  'CREATE TRIGGER "garden_10_insert" INSTEAD OF INSERT ON "garden_10" BEGIN SELECT   RAISE(ABORT, ''garden_10 has this row already, and cannot hold duplicates'') WHERE   EXISTS(     SELECT       1     FROM "garden_10_plant_location"     WHERE       "garden_10_plant_location"."plant" IS NEW."plant"       AND "garden_10_plant_location"."location" IS NEW."location"   )   AND EXISTS(     SELECT       1     FROM "plant_colour"     WHERE       "plant_colour"."plant" IS NEW."plant" AND "plant_colour"."colour" IS NEW."colour"   ); SELECT   RAISE(     ABORT,     ''this would add other rows of garden_10 too; write to garden_10_plant_location or plant_colour instead''   ) WHERE   NOT EXISTS(     SELECT       1     FROM "garden_10_plant_location"     WHERE       "garden_10_plant_location"."plant" IS NEW."plant"       AND "garden_10_plant_location"."location" IS NEW."location"   )   AND EXISTS(     SELECT       1     FROM "plant_colour"     WHERE       "plant_colour"."plant" IS NEW."plant"       AND NOT (         "plant_colour"."plant" IS NEW."plant" AND "plant_colour"."colour" IS NEW."colour"       )   ); INSERT INTO "garden_10_plant_location" (   "plant",   "location" ) SELECT   NEW."plant",   NEW."location" WHERE   NOT EXISTS(     SELECT       1     FROM "garden_10_plant_location"     WHERE       "garden_10_plant_location"."plant" IS NEW."plant"       AND "garden_10_plant_location"."location" IS NEW."location"   ); SELECT   RAISE(     ABORT,     ''this would add other rows of garden_10 too; write to garden_10_plant_location or plant_colour instead''   ) WHERE   NOT EXISTS(     SELECT       1     FROM "plant_colour"     WHERE       "plant_colour"."plant" IS NEW."plant" AND "plant_colour"."colour" IS NEW."colour"   )   AND EXISTS(     SELECT       1     FROM "garden_10_plant_location"     WHERE       "garden_10_plant_location"."plant" IS NEW."plant"       AND NOT (         "garden_10_plant_location"."plant" IS NEW."plant"         AND "garden_10_plant_location"."location" IS NEW."location"       )   ); INSERT INTO "plant_colour" (   "plant",   "colour" ) SELECT   NEW."plant",   NEW."colour" WHERE   NOT EXISTS(     SELECT       1     FROM "plant_colour"     WHERE       "plant_colour"."plant" IS NEW."plant" AND "plant_colour"."colour" IS NEW."colour"   ); SELECT   RAISE(     ABORT,     ''ignoring this row would leave it half written; write to garden_10_plant_location and plant_colour''   ) WHERE   NOT (     EXISTS(       SELECT         1       FROM "garden_10_plant_location"       WHERE         "garden_10_plant_location"."plant" IS NEW."plant"         AND "garden_10_plant_location"."location" IS NEW."location"     )     AND EXISTS(       SELECT         1       FROM "plant_colour"       WHERE         "plant_colour"."plant" IS NEW."plant" AND "plant_colour"."colour" IS NEW."colour"     )   ); END',
  'CREATE TRIGGER "garden_10_update" INSTEAD OF UPDATE ON "garden_10" WHEN NOT (   OLD."location" IS NEW."location"   AND OLD."plant" IS NEW."plant"   AND OLD."colour" IS NEW."colour" ) BEGIN SELECT   RAISE(     ABORT,     ''this would remove other rows of garden_10 too; write to garden_10_plant_location or plant_colour instead''   ) WHERE   EXISTS(     SELECT       1     FROM "plant_colour"     WHERE       "plant_colour"."plant" IS OLD."plant"       AND NOT (         "plant_colour"."plant" IS OLD."plant" AND "plant_colour"."colour" IS OLD."colour"       )   )   AND EXISTS(     SELECT       1     FROM "garden_10_plant_location"     WHERE       "garden_10_plant_location"."plant" IS OLD."plant"       AND NOT (         "garden_10_plant_location"."plant" IS OLD."plant"         AND "garden_10_plant_location"."location" IS OLD."location"       )   ); DELETE FROM "garden_10_plant_location" WHERE   "garden_10_plant_location"."plant" IS OLD."plant"   AND "garden_10_plant_location"."location" IS OLD."location"   AND NOT EXISTS(     SELECT       1     FROM "plant_colour"     WHERE       "plant_colour"."plant" IS OLD."plant"       AND NOT (         "plant_colour"."plant" IS OLD."plant" AND "plant_colour"."colour" IS OLD."colour"       )   ); DELETE FROM "plant_colour" WHERE   "plant_colour"."plant" IS OLD."plant"   AND "plant_colour"."colour" IS OLD."colour"   AND NOT EXISTS(     SELECT       1     FROM "garden_10_plant_location"     WHERE       "garden_10_plant_location"."plant" IS OLD."plant"       AND NOT (         "garden_10_plant_location"."plant" IS OLD."plant"         AND "garden_10_plant_location"."location" IS OLD."location"       )   ); SELECT   RAISE(ABORT, ''garden_10 has this row already, and cannot hold duplicates'') WHERE   EXISTS(     SELECT       1     FROM "garden_10_plant_location"     WHERE       "garden_10_plant_location"."plant" IS NEW."plant"       AND "garden_10_plant_location"."location" IS NEW."location"   )   AND EXISTS(     SELECT       1     FROM "plant_colour"     WHERE       "plant_colour"."plant" IS NEW."plant" AND "plant_colour"."colour" IS NEW."colour"   ); SELECT   RAISE(     ABORT,     ''this would add other rows of garden_10 too; write to garden_10_plant_location or plant_colour instead''   ) WHERE   NOT EXISTS(     SELECT       1     FROM "garden_10_plant_location"     WHERE       "garden_10_plant_location"."plant" IS NEW."plant"       AND "garden_10_plant_location"."location" IS NEW."location"   )   AND EXISTS(     SELECT       1     FROM "plant_colour"     WHERE       "plant_colour"."plant" IS NEW."plant"       AND NOT (         "plant_colour"."plant" IS NEW."plant" AND "plant_colour"."colour" IS NEW."colour"       )   ); INSERT INTO "garden_10_plant_location" (   "plant",   "location" ) SELECT   NEW."plant",   NEW."location" WHERE   NOT EXISTS(     SELECT       1     FROM "garden_10_plant_location"     WHERE       "garden_10_plant_location"."plant" IS NEW."plant"       AND "garden_10_plant_location"."location" IS NEW."location"   ); SELECT   RAISE(     ABORT,     ''this would add other rows of garden_10 too; write to garden_10_plant_location or plant_colour instead''   ) WHERE   NOT EXISTS(     SELECT       1     FROM "plant_colour"     WHERE       "plant_colour"."plant" IS NEW."plant" AND "plant_colour"."colour" IS NEW."colour"   )   AND EXISTS(     SELECT       1     FROM "garden_10_plant_location"     WHERE       "garden_10_plant_location"."plant" IS NEW."plant"       AND NOT (         "garden_10_plant_location"."plant" IS NEW."plant"         AND "garden_10_plant_location"."location" IS NEW."location"       )   ); INSERT INTO "plant_colour" (   "plant",   "colour" ) SELECT   NEW."plant",   NEW."colour" WHERE   NOT EXISTS(     SELECT       1     FROM "plant_colour"     WHERE       "plant_colour"."plant" IS NEW."plant" AND "plant_colour"."colour" IS NEW."colour"   ); SELECT   RAISE(     ABORT,     ''ignoring this row would leave it half written; write to garden_10_plant_location and plant_colour''   ) WHERE   NOT (     EXISTS(       SELECT         1       FROM "garden_10_plant_location"       WHERE         "garden_10_plant_location"."plant" IS NEW."plant"         AND "garden_10_plant_location"."location" IS NEW."location"     )     AND EXISTS(       SELECT         1       FROM "plant_colour"       WHERE         "plant_colour"."plant" IS NEW."plant" AND "plant_colour"."colour" IS NEW."colour"     )   ); END',
  'CREATE TRIGGER "garden_8_delete" INSTEAD OF DELETE ON "garden_8" BEGIN SELECT   RAISE(     ABORT,     ''this would remove other rows of garden_8 too; write to garden_8_plant_location or garden_8_plant_colour instead''   ) WHERE   EXISTS(     SELECT       1     FROM "garden_8_plant_colour"     WHERE       "garden_8_plant_colour"."plant" IS OLD."plant"       AND NOT (         "garden_8_plant_colour"."plant" IS OLD."plant"         AND "garden_8_plant_colour"."colour" IS OLD."colour"       )   )   AND EXISTS(     SELECT       1     FROM "garden_8_plant_location"     WHERE       "garden_8_plant_location"."plant" IS OLD."plant"       AND NOT (         "garden_8_plant_location"."plant" IS OLD."plant"         AND "garden_8_plant_location"."location" IS OLD."location"       )   ); DELETE FROM "garden_8_plant_location" WHERE   "garden_8_plant_location"."plant" IS OLD."plant"   AND "garden_8_plant_location"."location" IS OLD."location"   AND NOT EXISTS(     SELECT       1     FROM "garden_8_plant_colour"     WHERE       "garden_8_plant_colour"."plant" IS OLD."plant"       AND NOT (         "garden_8_plant_colour"."plant" IS OLD."plant"         AND "garden_8_plant_colour"."colour" IS OLD."colour"       )   ); DELETE FROM "garden_8_plant_colour" WHERE   "garden_8_plant_colour"."plant" IS OLD."plant"   AND "garden_8_plant_colour"."colour" IS OLD."colour"   AND NOT EXISTS(     SELECT       1     FROM "garden_8_plant_location"     WHERE       "garden_8_plant_location"."plant" IS OLD."plant"       AND NOT (         "garden_8_plant_location"."plant" IS OLD."plant"         AND "garden_8_plant_location"."location" IS OLD."location"       )   ); END',
  'CREATE TRIGGER "garden_8_insert" INSTEAD OF INSERT ON "garden_8" BEGIN SELECT   RAISE(ABORT, ''garden_8 has this row already, and cannot hold duplicates'') WHERE   EXISTS(     SELECT       1     FROM "garden_8_plant_location"     WHERE       "garden_8_plant_location"."plant" IS NEW."plant"       AND "garden_8_plant_location"."location" IS NEW."location"   )   AND EXISTS(     SELECT       1     FROM "garden_8_plant_colour"     WHERE       "garden_8_plant_colour"."plant" IS NEW."plant"       AND "garden_8_plant_colour"."colour" IS NEW."colour"   ); SELECT   RAISE(     ABORT,     ''this would add other rows of garden_8 too; write to garden_8_plant_location or garden_8_plant_colour instead''   ) WHERE   NOT EXISTS(     SELECT       1     FROM "garden_8_plant_location"     WHERE       "garden_8_plant_location"."plant" IS NEW."plant"       AND "garden_8_plant_location"."location" IS NEW."location"   )   AND EXISTS(     SELECT       1     FROM "garden_8_plant_colour"     WHERE       "garden_8_plant_colour"."plant" IS NEW."plant"       AND NOT (         "garden_8_plant_colour"."plant" IS NEW."plant"         AND "garden_8_plant_colour"."colour" IS NEW."colour"       )   ); INSERT INTO "garden_8_plant_location" (   "plant",   "location" ) SELECT   NEW."plant",   NEW."location" WHERE   NOT EXISTS(     SELECT       1     FROM "garden_8_plant_location"     WHERE       "garden_8_plant_location"."plant" IS NEW."plant"       AND "garden_8_plant_location"."location" IS NEW."location"   ); SELECT   RAISE(     ABORT,     ''this would add other rows of garden_8 too; write to garden_8_plant_location or garden_8_plant_colour instead''   ) WHERE   NOT EXISTS(     SELECT       1     FROM "garden_8_plant_colour"     WHERE       "garden_8_plant_colour"."plant" IS NEW."plant"       AND "garden_8_plant_colour"."colour" IS NEW."colour"   )   AND EXISTS(     SELECT       1     FROM "garden_8_plant_location"     WHERE       "garden_8_plant_location"."plant" IS NEW."plant"       AND NOT (         "garden_8_plant_location"."plant" IS NEW."plant"         AND "garden_8_plant_location"."location" IS NEW."location"       )   ); INSERT INTO "garden_8_plant_colour" (   "plant",   "colour" ) SELECT   NEW."plant",   NEW."colour" WHERE   NOT EXISTS(     SELECT       1     FROM "garden_8_plant_colour"     WHERE       "garden_8_plant_colour"."plant" IS NEW."plant"       AND "garden_8_plant_colour"."colour" IS NEW."colour"   ); SELECT   RAISE(     ABORT,     ''ignoring this row would leave it half written; write to garden_8_plant_location and garden_8_plant_colour''   ) WHERE   NOT (     EXISTS(       SELECT         1       FROM "garden_8_plant_location"       WHERE         "garden_8_plant_location"."plant" IS NEW."plant"         AND "garden_8_plant_location"."location" IS NEW."location"     )     AND EXISTS(       SELECT         1       FROM "garden_8_plant_colour"       WHERE         "garden_8_plant_colour"."plant" IS NEW."plant"         AND "garden_8_plant_colour"."colour" IS NEW."colour"     )   ); END',
  'CREATE TRIGGER "garden_8_update" INSTEAD OF UPDATE ON "garden_8" WHEN NOT (   OLD."location" IS NEW."location"   AND OLD."plant" IS NEW."plant"   AND OLD."colour" IS NEW."colour" ) BEGIN SELECT   RAISE(     ABORT,     ''this would remove other rows of garden_8 too; write to garden_8_plant_location or garden_8_plant_colour instead''   ) WHERE   EXISTS(     SELECT       1     FROM "garden_8_plant_colour"     WHERE       "garden_8_plant_colour"."plant" IS OLD."plant"       AND NOT (         "garden_8_plant_colour"."plant" IS OLD."plant"         AND "garden_8_plant_colour"."colour" IS OLD."colour"       )   )   AND EXISTS(     SELECT       1     FROM "garden_8_plant_location"     WHERE       "garden_8_plant_location"."plant" IS OLD."plant"       AND NOT (         "garden_8_plant_location"."plant" IS OLD."plant"         AND "garden_8_plant_location"."location" IS OLD."location"       )   ); DELETE FROM "garden_8_plant_location" WHERE   "garden_8_plant_location"."plant" IS OLD."plant"   AND "garden_8_plant_location"."location" IS OLD."location"   AND NOT EXISTS(     SELECT       1     FROM "garden_8_plant_colour"     WHERE       "garden_8_plant_colour"."plant" IS OLD."plant"       AND NOT (         "garden_8_plant_colour"."plant" IS OLD."plant"         AND "garden_8_plant_colour"."colour" IS OLD."colour"       )   ); DELETE FROM "garden_8_plant_colour" WHERE   "garden_8_plant_colour"."plant" IS OLD."plant"   AND "garden_8_plant_colour"."colour" IS OLD."colour"   AND NOT EXISTS(     SELECT       1     FROM "garden_8_plant_location"     WHERE       "garden_8_plant_location"."plant" IS OLD."plant"       AND NOT (         "garden_8_plant_location"."plant" IS OLD."plant"         AND "garden_8_plant_location"."location" IS OLD."location"       )   ); SELECT   RAISE(ABORT, ''garden_8 has this row already, and cannot hold duplicates'') WHERE   EXISTS(     SELECT       1     FROM "garden_8_plant_location"     WHERE       "garden_8_plant_location"."plant" IS NEW."plant"       AND "garden_8_plant_location"."location" IS NEW."location"   )   AND EXISTS(     SELECT       1     FROM "garden_8_plant_colour"     WHERE       "garden_8_plant_colour"."plant" IS NEW."plant"       AND "garden_8_plant_colour"."colour" IS NEW."colour"   ); SELECT   RAISE(     ABORT,     ''this would add other rows of garden_8 too; write to garden_8_plant_location or garden_8_plant_colour instead''   ) WHERE   NOT EXISTS(     SELECT       1     FROM "garden_8_plant_location"     WHERE       "garden_8_plant_location"."plant" IS NEW."plant"       AND "garden_8_plant_location"."location" IS NEW."location"   )   AND EXISTS(     SELECT       1     FROM "garden_8_plant_colour"     WHERE       "garden_8_plant_colour"."plant" IS NEW."plant"       AND NOT (         "garden_8_plant_colour"."plant" IS NEW."plant"         AND "garden_8_plant_colour"."colour" IS NEW."colour"       )   ); INSERT INTO "garden_8_plant_location" (   "plant",   "location" ) SELECT   NEW."plant",   NEW."location" WHERE   NOT EXISTS(     SELECT       1     FROM "garden_8_plant_location"     WHERE       "garden_8_plant_location"."plant" IS NEW."plant"       AND "garden_8_plant_location"."location" IS NEW."location"   ); SELECT   RAISE(     ABORT,     ''this would add other rows of garden_8 too; write to garden_8_plant_location or garden_8_plant_colour instead''   ) WHERE   NOT EXISTS(     SELECT       1     FROM "garden_8_plant_colour"     WHERE       "garden_8_plant_colour"."plant" IS NEW."plant"       AND "garden_8_plant_colour"."colour" IS NEW."colour"   )   AND EXISTS(     SELECT       1     FROM "garden_8_plant_location"     WHERE       "garden_8_plant_location"."plant" IS NEW."plant"       AND NOT (         "garden_8_plant_location"."plant" IS NEW."plant"         AND "garden_8_plant_location"."location" IS NEW."location"       )   ); INSERT INTO "garden_8_plant_colour" (   "plant",   "colour" ) SELECT   NEW."plant",   NEW."colour" WHERE   NOT EXISTS(     SELECT       1     FROM "garden_8_plant_colour"     WHERE       "garden_8_plant_colour"."plant" IS NEW."plant"       AND "garden_8_plant_colour"."colour" IS NEW."colour"   ); SELECT   RAISE(     ABORT,     ''ignoring this row would leave it half written; write to garden_8_plant_location and garden_8_plant_colour''   ) WHERE   NOT (     EXISTS(       SELECT         1       FROM "garden_8_plant_location"       WHERE         "garden_8_plant_location"."plant" IS NEW."plant"         AND "garden_8_plant_location"."location" IS NEW."location"     )     AND EXISTS(       SELECT         1       FROM "garden_8_plant_colour"       WHERE         "garden_8_plant_colour"."plant" IS NEW."plant"         AND "garden_8_plant_colour"."colour" IS NEW."colour"     )   ); END',
  'CREATE TRIGGER "garden_delete" INSTEAD OF DELETE ON "garden" BEGIN SELECT   RAISE(     ABORT,     ''this would remove other rows of garden too; write to plant_location or plant_colour_scent instead''   ) WHERE   EXISTS(     SELECT       1     FROM "plant_colour_scent"     WHERE       "plant_colour_scent"."plant" IS OLD."plant"       AND NOT (         "plant_colour_scent"."plant" IS OLD."plant"         AND "plant_colour_scent"."colour" IS OLD."colour"         AND "plant_colour_scent"."scent" IS OLD."scent"       )   )   AND EXISTS(     SELECT       1     FROM "plant_location"     WHERE       "plant_location"."plant" IS OLD."plant"       AND NOT (         "plant_location"."plant" IS OLD."plant"         AND "plant_location"."location" IS OLD."location"       )   ); DELETE FROM "plant_location" WHERE   "plant_location"."plant" IS OLD."plant"   AND "plant_location"."location" IS OLD."location"   AND NOT EXISTS(     SELECT       1     FROM "plant_colour_scent"     WHERE       "plant_colour_scent"."plant" IS OLD."plant"       AND NOT (         "plant_colour_scent"."plant" IS OLD."plant"         AND "plant_colour_scent"."colour" IS OLD."colour"         AND "plant_colour_scent"."scent" IS OLD."scent"       )   ); DELETE FROM "plant_colour_scent" WHERE   "plant_colour_scent"."plant" IS OLD."plant"   AND "plant_colour_scent"."colour" IS OLD."colour"   AND "plant_colour_scent"."scent" IS OLD."scent"   AND NOT EXISTS(     SELECT       1     FROM "plant_location"     WHERE       "plant_location"."plant" IS OLD."plant"       AND NOT (         "plant_location"."plant" IS OLD."plant"         AND "plant_location"."location" IS OLD."location"       )   ); END',
  'CREATE TRIGGER "garden_insert" INSTEAD OF INSERT ON "garden" BEGIN SELECT   RAISE(ABORT, ''garden has this row already, and cannot hold duplicates'') WHERE   EXISTS(     SELECT       1     FROM "plant_location"     WHERE       "plant_location"."plant" IS NEW."plant"       AND "plant_location"."location" IS NEW."location"   )   AND EXISTS(     SELECT       1     FROM "plant_colour_scent"     WHERE       "plant_colour_scent"."plant" IS NEW."plant"       AND "plant_colour_scent"."colour" IS NEW."colour"       AND "plant_colour_scent"."scent" IS NEW."scent"   ); SELECT   RAISE(     ABORT,     ''this would add other rows of garden too; write to plant_location or plant_colour_scent instead''   ) WHERE   NOT EXISTS(     SELECT       1     FROM "plant_location"     WHERE       "plant_location"."plant" IS NEW."plant"       AND "plant_location"."location" IS NEW."location"   )   AND EXISTS(     SELECT       1     FROM "plant_colour_scent"     WHERE       "plant_colour_scent"."plant" IS NEW."plant"       AND NOT (         "plant_colour_scent"."plant" IS NEW."plant"         AND "plant_colour_scent"."colour" IS NEW."colour"         AND "plant_colour_scent"."scent" IS NEW."scent"       )   ); INSERT INTO "plant_location" (   "plant",   "location" ) SELECT   NEW."plant",   NEW."location" WHERE   NOT EXISTS(     SELECT       1     FROM "plant_location"     WHERE       "plant_location"."plant" IS NEW."plant"       AND "plant_location"."location" IS NEW."location"   ); SELECT   RAISE(     ABORT,     ''this would add other rows of garden too; write to plant_location or plant_colour_scent instead''   ) WHERE   NOT EXISTS(     SELECT       1     FROM "plant_colour_scent"     WHERE       "plant_colour_scent"."plant" IS NEW."plant"       AND "plant_colour_scent"."colour" IS NEW."colour"       AND "plant_colour_scent"."scent" IS NEW."scent"   )   AND EXISTS(     SELECT       1     FROM "plant_location"     WHERE       "plant_location"."plant" IS NEW."plant"       AND NOT (         "plant_location"."plant" IS NEW."plant"         AND "plant_location"."location" IS NEW."location"       )   ); INSERT INTO "plant_colour_scent" (   "plant",   "colour",   "scent" ) SELECT   NEW."plant",   NEW."colour",   NEW."scent" WHERE   NOT EXISTS(     SELECT       1     FROM "plant_colour_scent"     WHERE       "plant_colour_scent"."plant" IS NEW."plant"       AND "plant_colour_scent"."colour" IS NEW."colour"       AND "plant_colour_scent"."scent" IS NEW."scent"   ); SELECT   RAISE(     ABORT,     ''ignoring this row would leave it half written; write to plant_location and plant_colour_scent''   ) WHERE   NOT (     EXISTS(       SELECT         1       FROM "plant_location"       WHERE         "plant_location"."plant" IS NEW."plant"         AND "plant_location"."location" IS NEW."location"     )     AND EXISTS(       SELECT         1       FROM "plant_colour_scent"       WHERE         "plant_colour_scent"."plant" IS NEW."plant"         AND "plant_colour_scent"."colour" IS NEW."colour"         AND "plant_colour_scent"."scent" IS NEW."scent"     )   ); END',
  'CREATE TRIGGER "garden_update" INSTEAD OF UPDATE ON "garden" WHEN NOT (   OLD."location" IS NEW."location"   AND OLD."plant" IS NEW."plant"   AND OLD."colour" IS NEW."colour"   AND OLD."scent" IS NEW."scent" ) BEGIN SELECT   RAISE(     ABORT,     ''this would remove other rows of garden too; write to plant_location or plant_colour_scent instead''   ) WHERE   EXISTS(     SELECT       1     FROM "plant_colour_scent"     WHERE       "plant_colour_scent"."plant" IS OLD."plant"       AND NOT (         "plant_colour_scent"."plant" IS OLD."plant"         AND "plant_colour_scent"."colour" IS OLD."colour"         AND "plant_colour_scent"."scent" IS OLD."scent"       )   )   AND EXISTS(     SELECT       1     FROM "plant_location"     WHERE       "plant_location"."plant" IS OLD."plant"       AND NOT (         "plant_location"."plant" IS OLD."plant"         AND "plant_location"."location" IS OLD."location"       )   ); DELETE FROM "plant_location" WHERE   "plant_location"."plant" IS OLD."plant"   AND "plant_location"."location" IS OLD."location"   AND NOT EXISTS(     SELECT       1     FROM "plant_colour_scent"     WHERE       "plant_colour_scent"."plant" IS OLD."plant"       AND NOT (         "plant_colour_scent"."plant" IS OLD."plant"         AND "plant_colour_scent"."colour" IS OLD."colour"         AND "plant_colour_scent"."scent" IS OLD."scent"       )   ); DELETE FROM "plant_colour_scent" WHERE   "plant_colour_scent"."plant" IS OLD."plant"   AND "plant_colour_scent"."colour" IS OLD."colour"   AND "plant_colour_scent"."scent" IS OLD."scent"   AND NOT EXISTS(     SELECT       1     FROM "plant_location"     WHERE       "plant_location"."plant" IS OLD."plant"       AND NOT (         "plant_location"."plant" IS OLD."plant"         AND "plant_location"."location" IS OLD."location"       )   ); SELECT   RAISE(ABORT, ''garden has this row already, and cannot hold duplicates'') WHERE   EXISTS(     SELECT       1     FROM "plant_location"     WHERE       "plant_location"."plant" IS NEW."plant"       AND "plant_location"."location" IS NEW."location"   )   AND EXISTS(     SELECT       1     FROM "plant_colour_scent"     WHERE       "plant_colour_scent"."plant" IS NEW."plant"       AND "plant_colour_scent"."colour" IS NEW."colour"       AND "plant_colour_scent"."scent" IS NEW."scent"   ); SELECT   RAISE(     ABORT,     ''this would add other rows of garden too; write to plant_location or plant_colour_scent instead''   ) WHERE   NOT EXISTS(     SELECT       1     FROM "plant_location"     WHERE       "plant_location"."plant" IS NEW."plant"       AND "plant_location"."location" IS NEW."location"   )   AND EXISTS(     SELECT       1     FROM "plant_colour_scent"     WHERE       "plant_colour_scent"."plant" IS NEW."plant"       AND NOT (         "plant_colour_scent"."plant" IS NEW."plant"         AND "plant_colour_scent"."colour" IS NEW."colour"         AND "plant_colour_scent"."scent" IS NEW."scent"       )   ); INSERT INTO "plant_location" (   "plant",   "location" ) SELECT   NEW."plant",   NEW."location" WHERE   NOT EXISTS(     SELECT       1     FROM "plant_location"     WHERE       "plant_location"."plant" IS NEW."plant"       AND "plant_location"."location" IS NEW."location"   ); SELECT   RAISE(     ABORT,     ''this would add other rows of garden too; write to plant_location or plant_colour_scent instead''   ) WHERE   NOT EXISTS(     SELECT       1     FROM "plant_colour_scent"     WHERE       "plant_colour_scent"."plant" IS NEW."plant"       AND "plant_colour_scent"."colour" IS NEW."colour"       AND "plant_colour_scent"."scent" IS NEW."scent"   )   AND EXISTS(     SELECT       1     FROM "plant_location"     WHERE       "plant_location"."plant" IS NEW."plant"       AND NOT (         "plant_location"."plant" IS NEW."plant"         AND "plant_location"."location" IS NEW."location"       )   ); INSERT INTO "plant_colour_scent" (   "plant",   "colour",   "scent" ) SELECT   NEW."plant",   NEW."colour",   NEW."scent" WHERE   NOT EXISTS(     SELECT       1     FROM "plant_colour_scent"     WHERE       "plant_colour_scent"."plant" IS NEW."plant"       AND "plant_colour_scent"."colour" IS NEW."colour"       AND "plant_colour_scent"."scent" IS NEW."scent"   ); SELECT   RAISE(     ABORT,     ''ignoring this row would leave it half written; write to plant_location and plant_colour_scent''   ) WHERE   NOT (     EXISTS(       SELECT         1       FROM "plant_location"       WHERE         "plant_location"."plant" IS NEW."plant"         AND "plant_location"."location" IS NEW."location"     )     AND EXISTS(       SELECT         1       FROM "plant_colour_scent"       WHERE         "plant_colour_scent"."plant" IS NEW."plant"         AND "plant_colour_scent"."colour" IS NEW."colour"         AND "plant_colour_scent"."scent" IS NEW."scent"     )   ); END',
  'CREATE VIEW "garden" AS SELECT   "plant_location"."location" AS "location",   "plant_location"."plant" AS "plant",   "plant_colour_scent"."colour" AS "colour",   "plant_colour_scent"."scent" AS "scent" FROM "plant_location" JOIN "plant_colour_scent"   ON "plant_colour_scent"."plant" = "plant_location"."plant"',
  'CREATE VIEW "garden_10" AS SELECT   "garden_10_plant_location"."location" AS "location",   "garden_10_plant_location"."plant" AS "plant",   "plant_colour"."colour" AS "colour" FROM "garden_10_plant_location" JOIN "plant_colour"   ON "plant_colour"."plant" = "garden_10_plant_location"."plant"',
  'CREATE VIEW "garden_8" AS SELECT   "garden_8_plant_location"."location" AS "location",   "garden_8_plant_location"."plant" AS "plant",   "garden_8_plant_colour"."colour" AS "colour" FROM "garden_8_plant_location" JOIN "garden_8_plant_colour"   ON "garden_8_plant_colour"."plant" = "garden_8_plant_location"."plant"'
) THEN 1 END) = 18 FROM (
SELECT trim(replace(replace(m.sql, char(13), ''), char(10), ' '), '; ') AS item FROM main.sqlite_master AS m WHERE m.sql NOT NULL AND (m.tbl_name COLLATE NOCASE IN ('garden', 'garden_10', 'garden_10_plant_location', 'garden_8', 'garden_8_plant_colour', 'garden_8_plant_location', 'plant_colour', 'plant_colour_scent', 'plant_location') OR m.tbl_name GLOB 'unjoin old *'
  OR (m.type = 'table' AND EXISTS (SELECT 1 FROM pragma_foreign_key_list(m.name) WHERE "table" COLLATE NOCASE IN ('garden_10_plant_location', 'garden_8_plant_colour', 'garden_8_plant_location', 'plant_colour', 'plant_colour_scent', 'plant_location')))
  OR m.name IN (SELECT m.name FROM (SELECT m.name, replace(replace(replace(replace(replace(replace(replace(replace(replace(replace(lower(m.sql) || ' ', '"', ' '), '`', ' '), '[', ' '), ']', ' '), char(9), ' '), char(10), ' '), char(13), ' '), '    ', ' '), '  ', ' '), '  ', ' ') AS words FROM main.sqlite_master AS m WHERE m.rootpage = 0 AND NOT (m.tbl_name COLLATE NOCASE IN ('garden', 'garden_10', 'garden_10_plant_location', 'garden_8', 'garden_8_plant_colour', 'garden_8_plant_location', 'plant_colour', 'plant_colour_scent', 'plant_location') OR m.tbl_name GLOB 'unjoin old *') LIMIT -1) AS m WHERE EXISTS (SELECT 1 FROM (VALUES ('* from plant_colour_scent[ ,;()]*'), ('* join plant_colour_scent[ ,;()]*'), ('* into plant_colour_scent[ ,;()]*'), ('* update plant_colour_scent[ ,;()]*'), ('* from plant_location[ ,;()]*'), ('* join plant_location[ ,;()]*'), ('* into plant_location[ ,;()]*'), ('* update plant_location[ ,;()]*'), ('* from plant_colour[ ,;()]*'), ('* join plant_colour[ ,;()]*'), ('* into plant_colour[ ,;()]*'), ('* update plant_colour[ ,;()]*'), ('* from garden_10_plant_location[ ,;()]*'), ('* join garden_10_plant_location[ ,;()]*'), ('* into garden_10_plant_location[ ,;()]*'), ('* update garden_10_plant_location[ ,;()]*'), ('* from garden_8_plant_colour[ ,;()]*'), ('* join garden_8_plant_colour[ ,;()]*'), ('* into garden_8_plant_colour[ ,;()]*'), ('* update garden_8_plant_colour[ ,;()]*'), ('* from garden_8_plant_location[ ,;()]*'), ('* join garden_8_plant_location[ ,;()]*'), ('* into garden_8_plant_location[ ,;()]*'), ('* update garden_8_plant_location[ ,;()]*')) WHERE m.words GLOB column1)))
) AS found);

-- The view garden makes way for the table.
SAVEPOINT unjoin;
DROP VIEW "garden";

-- The view garden_10 makes way for the table.
SAVEPOINT unjoin;
DROP VIEW "garden_10";

-- The view garden_8 makes way for the table.
SAVEPOINT unjoin;
DROP VIEW "garden_8";

-- Set the outgoing tables aside, under names that exist only inside this transaction.
SAVEPOINT unjoin;
ALTER TABLE "garden_8_plant_location" RENAME TO "unjoin old garden_8_plant_location";
SAVEPOINT unjoin;
ALTER TABLE "garden_8_plant_colour" RENAME TO "unjoin old garden_8_plant_colour";
SAVEPOINT unjoin;
ALTER TABLE "garden_10_plant_location" RENAME TO "unjoin old garden_10_plant_location";
SAVEPOINT unjoin;
ALTER TABLE "plant_colour" RENAME TO "unjoin old plant_colour";
SAVEPOINT unjoin;
ALTER TABLE "plant_location" RENAME TO "unjoin old plant_location";
SAVEPOINT unjoin;
ALTER TABLE "plant_colour_scent" RENAME TO "unjoin old plant_colour_scent";

-- garden as it was defined, with the rows that the view has now.
SAVEPOINT unjoin;
CREATE TABLE garden (location TEXT NOT NULL, plant TEXT NOT NULL, colour TEXT NOT NULL, scent TEXT NOT NULL);
SAVEPOINT unjoin;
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
FROM "unjoin old plant_location" AS "plant_location"
JOIN "unjoin old plant_colour_scent" AS "plant_colour_scent"
  ON "plant_colour_scent"."plant" = "plant_location"."plant";

-- Prove that garden is the join of the new tables, value for value.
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
    FROM "garden"
    UNION ALL
    SELECT
      "plant_location"."location",
      "plant_location"."plant",
      "plant_colour_scent"."colour",
      "plant_colour_scent"."scent",
      1
    FROM "unjoin old plant_location" AS "plant_location"
    JOIN "unjoin old plant_colour_scent" AS "plant_colour_scent"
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

-- garden_10 as it was defined, with the rows that the view has now.
SAVEPOINT unjoin;
CREATE TABLE garden_10 (location TEXT NOT NULL, plant TEXT NOT NULL, colour TEXT NOT NULL);
SAVEPOINT unjoin;
INSERT INTO "garden_10" (
  "location",
  "plant",
  "colour"
)
SELECT
  "garden_10_plant_location"."location",
  "garden_10_plant_location"."plant",
  "plant_colour"."colour"
FROM "unjoin old garden_10_plant_location" AS "garden_10_plant_location"
JOIN "unjoin old plant_colour" AS "plant_colour"
  ON "plant_colour"."plant" = "garden_10_plant_location"."plant";

-- Prove that garden_10 is the join of the new tables, value for value.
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
    FROM "garden_10"
    UNION ALL
    SELECT
      "garden_10_plant_location"."location",
      "garden_10_plant_location"."plant",
      "plant_colour"."colour",
      1
    FROM "unjoin old garden_10_plant_location" AS "garden_10_plant_location"
    JOIN "unjoin old plant_colour" AS "plant_colour"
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

-- garden_8 as it was defined, with the rows that the view has now.
SAVEPOINT unjoin;
CREATE TABLE garden_8 (location TEXT NOT NULL, plant TEXT NOT NULL, colour TEXT NOT NULL);
SAVEPOINT unjoin;
INSERT INTO "garden_8" (
  "location",
  "plant",
  "colour"
)
SELECT
  "garden_8_plant_location"."location",
  "garden_8_plant_location"."plant",
  "garden_8_plant_colour"."colour"
FROM "unjoin old garden_8_plant_location" AS "garden_8_plant_location"
JOIN "unjoin old garden_8_plant_colour" AS "garden_8_plant_colour"
  ON "garden_8_plant_colour"."plant" = "garden_8_plant_location"."plant";

-- Prove that garden_8 is the join of the new tables, value for value.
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
    FROM "garden_8"
    UNION ALL
    SELECT
      "garden_8_plant_location"."location",
      "garden_8_plant_location"."plant",
      "garden_8_plant_colour"."colour",
      1
    FROM "unjoin old garden_8_plant_location" AS "garden_8_plant_location"
    JOIN "unjoin old garden_8_plant_colour" AS "garden_8_plant_colour"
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

-- garden has no place for a row of plant_colour_scent that the view does not show.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 6, NOT EXISTS(
  SELECT
    1
  FROM "unjoin old plant_colour_scent" AS "plant_colour_scent"
  WHERE
    NOT EXISTS(
      SELECT
        1
      FROM "unjoin old plant_location" AS "plant_location"
      WHERE
        "plant_location"."plant" = "plant_colour_scent"."plant"
    )
);

-- garden has no place for a row of plant_location that the view does not show.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 7, NOT EXISTS(
  SELECT
    1
  FROM "unjoin old plant_location" AS "plant_location"
  WHERE
    NOT EXISTS(
      SELECT
        1
      FROM "unjoin old plant_colour_scent" AS "plant_colour_scent"
      WHERE
        "plant_colour_scent"."plant" = "plant_location"."plant"
    )
);

-- garden_10 has no place for a row of plant_colour that the view does not show.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 8, NOT EXISTS(
  SELECT
    1
  FROM "unjoin old plant_colour" AS "plant_colour"
  WHERE
    NOT EXISTS(
      SELECT
        1
      FROM "unjoin old garden_10_plant_location" AS "garden_10_plant_location"
      WHERE
        "garden_10_plant_location"."plant" = "plant_colour"."plant"
    )
);

-- garden_10 has no place for a row of garden_10_plant_location that the view does not show.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 9, NOT EXISTS(
  SELECT
    1
  FROM "unjoin old garden_10_plant_location" AS "garden_10_plant_location"
  WHERE
    NOT EXISTS(
      SELECT
        1
      FROM "unjoin old plant_colour" AS "plant_colour"
      WHERE
        "plant_colour"."plant" = "garden_10_plant_location"."plant"
    )
);

-- garden_8 has no place for a row of garden_8_plant_colour that the view does not show.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 10, NOT EXISTS(
  SELECT
    1
  FROM "unjoin old garden_8_plant_colour" AS "garden_8_plant_colour"
  WHERE
    NOT EXISTS(
      SELECT
        1
      FROM "unjoin old garden_8_plant_location" AS "garden_8_plant_location"
      WHERE
        "garden_8_plant_location"."plant" = "garden_8_plant_colour"."plant"
    )
);

-- garden_8 has no place for a row of garden_8_plant_location that the view does not show.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 11, NOT EXISTS(
  SELECT
    1
  FROM "unjoin old garden_8_plant_location" AS "garden_8_plant_location"
  WHERE
    NOT EXISTS(
      SELECT
        1
      FROM "unjoin old garden_8_plant_colour" AS "garden_8_plant_colour"
      WHERE
        "garden_8_plant_colour"."plant" = "garden_8_plant_location"."plant"
    )
);

-- Every row is accounted for, so the new tables can go.
SAVEPOINT unjoin;
DROP TABLE "unjoin old garden_8_plant_location";
SAVEPOINT unjoin;
DROP TABLE "unjoin old garden_8_plant_colour";
SAVEPOINT unjoin;
DROP TABLE "unjoin old garden_10_plant_location";
SAVEPOINT unjoin;
DROP TABLE "unjoin old plant_colour";
SAVEPOINT unjoin;
DROP TABLE "unjoin old plant_location";
SAVEPOINT unjoin;
DROP TABLE "unjoin old plant_colour_scent";

-- Every object must now be in place.
SAVEPOINT unjoin;
INSERT INTO temp."unjoin passed 1" SELECT 12, (SELECT count(*) = 3 AND count(CASE WHEN item IN (
  'CREATE TABLE garden (location TEXT NOT NULL, plant TEXT NOT NULL, colour TEXT NOT NULL, scent TEXT NOT NULL)',
  'CREATE TABLE garden_10 (location TEXT NOT NULL, plant TEXT NOT NULL, colour TEXT NOT NULL)',
  'CREATE TABLE garden_8 (location TEXT NOT NULL, plant TEXT NOT NULL, colour TEXT NOT NULL)'
) THEN 1 END) = 3 FROM (
SELECT trim(replace(replace(m.sql, char(13), ''), char(10), ' '), '; ') AS item FROM main.sqlite_master AS m WHERE m.sql NOT NULL AND (m.tbl_name COLLATE NOCASE IN ('garden', 'garden_10', 'garden_10_plant_location', 'garden_8', 'garden_8_plant_colour', 'garden_8_plant_location', 'plant_colour', 'plant_colour_scent', 'plant_location') OR m.tbl_name GLOB 'unjoin old *')
) AS found);

-- Commit only if every check has passed.
SAVEPOINT unjoin;
INSERT OR ROLLBACK INTO temp."unjoin gate" SELECT (SELECT count(*) FROM temp."unjoin passed 1");
COMMIT;
PRAGMA legacy_alter_table = OFF;
DROP TABLE IF EXISTS temp."unjoin passed 1";
DROP TABLE IF EXISTS temp."unjoin gate";
