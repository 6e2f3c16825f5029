"""The search for less discriminatory trees. docs/audits.md describes the method."""
