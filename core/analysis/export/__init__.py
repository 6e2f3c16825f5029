"""A model as JSON, text, DOT, SVG or SQL."""
