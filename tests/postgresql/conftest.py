import re
import subprocess

import pytest

from tests.sites import program

ORDERS = """
CREATE TYPE mood AS ENUM ('calm', 'rushed');
CREATE DOMAIN postcode AS varchar(5) CHECK (VALUE ~ '^[0-9]+$');
CREATE TABLE products (code text PRIMARY KEY);
INSERT INTO products VALUES ('tee'), ('coat');
CREATE TABLE orders (
  id integer GENERATED ALWAYS AS IDENTITY (START WITH 100 INCREMENT BY 10) CONSTRAINT orders_key PRIMARY KEY,
  ticket serial UNIQUE,
  customer integer NOT NULL,
  name varchar(20) COLLATE "C" NOT NULL CONSTRAINT named CHECK (name NOT IN ('', '-')),
  tags text[],
  profile json,
  zip postcode,
  product text NOT NULL DEFAULT 'tee' REFERENCES products ON DELETE CASCADE DEFERRABLE,
  mood mood DEFAULT 'calm',
  price numeric,
  doubled numeric GENERATED ALWAYS AS (price * 2) STORED,
  touched integer NOT NULL DEFAULT 0,
  follows integer REFERENCES orders ON DELETE SET NULL,
  slot int4range,
  EXCLUDE USING gist (slot WITH &&)
) WITH (fillfactor = 70);
INSERT INTO orders (customer, name, tags, profile, zip, price)
SELECT n % 4, 'name ' || n % 4, ARRAY['t' || n % 4, NULL], ('{"a":  ' || n % 4 || '}')::json, '1000' || n % 2,
  round(1, n % 3) FROM generate_series(1, 12) n;
DELETE FROM orders WHERE id = 210;
ALTER TABLE orders ALTER tags SET STATISTICS 7, CLUSTER ON orders_key;
ALTER TABLE orders ADD CONSTRAINT cheap CHECK (price < 100) NOT VALID;
CREATE INDEX by_name ON orders (lower(name)) WHERE name <> 'x';
CREATE INDEX by_tags ON orders USING gin (tags);
CREATE INDEX by_mood_and_name ON orders (mood, name DESC);
CREATE TABLE parcels (order_id integer CONSTRAINT of_order REFERENCES orders MATCH FULL ON DELETE CASCADE);
INSERT INTO parcels VALUES (100), (110), (110);
CREATE VIEW rushed WITH (check_option = local) AS
  SELECT id, name FROM orders WHERE mood = 'rushed' OR name IN ('name 1', 'b');
CREATE VIEW rushed_count AS SELECT count(*) FROM rushed;
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS
  $$ BEGIN NEW.touched := OLD.touched + 1; RETURN NEW; END $$;
CREATE TRIGGER touch BEFORE UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION touch();
CREATE TABLE log (what text);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS
  $$ BEGIN INSERT INTO log VALUES (TG_OP); RETURN NULL; END $$;
CREATE TRIGGER note AFTER INSERT ON orders EXECUTE FUNCTION note();
COMMENT ON TABLE orders IS 'It''s \\ $unjoin$';
COMMENT ON COLUMN orders.name IS 'In full';
COMMENT ON INDEX by_name IS 'For search';
COMMENT ON CONSTRAINT named ON orders IS 'No blanks';
COMMENT ON CONSTRAINT of_order ON parcels IS 'Goes with it';
COMMENT ON TRIGGER touch ON orders IS 'Counts';
"""


@pytest.fixture
def orders(site):
    """A table with one of everything, in which customer -> name, tags, profile, zip."""
    site.run(ORDERS)
    return site


@pytest.fixture
def planned(site, tmp_path):
    """Write the migration that makes exactly the assumed splits, and give its folder."""

    def plan(table="orders", assume=("customer -> name, tags, profile, zip",), **options):
        with site.connect() as db:
            made = db.plan(table, assume=list(assume), **options)
            assert made.plans, made.skipped
            return made.write(tmp_path / "migrations")

    return plan


@pytest.fixture
def dump(site):
    """The schema and the rows, as pg_dump tells them. It spells a cast of a list to text in two ways."""

    def lines():
        text = subprocess.run([program("pg_dump"), site.target], capture_output=True, text=True, check=True).stdout
        kept = (line for line in text.splitlines() if not re.match(r"\\(un)?restrict", line))
        return sorted(re.sub(r"::text(\[\])?|[()]", "", line) for line in kept)

    return lines
