"""Editing a version by hand, which gives a new one."""
