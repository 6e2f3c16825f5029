"""Distillation: boosted teachers score real and synthetic rows, and one small tree is fitted to their scores."""
