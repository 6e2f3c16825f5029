"""Erasing one applicant wherever they are kept: in the decision log and in scorings."""
