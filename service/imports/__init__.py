"""A file becomes a version: another server's export, a PMML tree, or an estimator's model."""
