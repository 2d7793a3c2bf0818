"""CSV, Excel and Parquet files, and one safe way to replace a file."""
