"""A model for people to read: as text, as a picture, or as a scorecard's tables."""
