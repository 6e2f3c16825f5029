"""Models that were made elsewhere: PMML trees, scikit-learn's trees, and the estimators' own files."""
