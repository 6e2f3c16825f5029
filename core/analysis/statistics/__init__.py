"""Figures and their intervals, which the other analyses share."""
