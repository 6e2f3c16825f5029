"""SQLite and Postgres behind one interface, and bringing them up to date."""
