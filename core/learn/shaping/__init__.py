"""Edits that make a grown tree fit to be read: directions kept, thresholds round and special codes set apart."""
