"""Uploaded files as stored tables, and as the matrices that the core takes."""
