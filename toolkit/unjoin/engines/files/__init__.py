"""CSV and Parquet files, each read by DuckDB as a database of one table."""
