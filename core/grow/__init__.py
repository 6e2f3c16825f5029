"""Exact split search and tree growth."""
