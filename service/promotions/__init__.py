"""Changing what is in production: proposals and their approval, rollbacks, and putting a model under control."""
