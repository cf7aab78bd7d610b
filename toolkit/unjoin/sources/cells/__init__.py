"""What the cells of a column mean. Python judges some of them; the SQL that it chooses then reads them all."""
