"""Changing a trained model by hand: the tables of a scorecard, and the nodes of a tree."""
