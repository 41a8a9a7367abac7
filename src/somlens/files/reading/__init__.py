"""Text files, workbooks and Parquet as tables, however people save them."""
