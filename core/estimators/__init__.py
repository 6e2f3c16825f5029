"""The public Python estimators, and how they read arrays and data frames."""
