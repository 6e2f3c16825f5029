"""A model in other formats: as JSON, for people to read, and for other programs to run."""
