"""Health, metrics and events, as routes."""
