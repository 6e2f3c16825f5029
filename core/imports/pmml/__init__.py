"""A PMML TreeModel as one of whytree's trees. docs/reference/imports.md says what is read."""
