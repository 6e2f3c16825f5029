"""A PMML TreeModel as one of whytree's trees. docs/imports.md says what is read."""
