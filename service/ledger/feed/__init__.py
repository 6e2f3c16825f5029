"""The feed of reviews, which a backend follows from a cursor."""
