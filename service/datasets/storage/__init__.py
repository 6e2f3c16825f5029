"""How data sets are kept in the database as Parquet, and opened again."""
