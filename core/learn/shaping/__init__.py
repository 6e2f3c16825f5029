"""Edits to a grown tree that make it fit to be read: directions kept, thresholds round and codes set apart."""
