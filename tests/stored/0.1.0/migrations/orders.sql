CREATE TABLE orders (id INTEGER PRIMARY KEY, cust INTEGER, name TEXT, item INTEGER, label TEXT);
INSERT INTO orders VALUES
  (1, 10, 'Ann', 1, 'tee'), (2, 10, 'Ann', 2, 'coat'), (3, 11, 'Bob', 1, 'tee'), (5, 12, 'Cy', 2, 'coat');
