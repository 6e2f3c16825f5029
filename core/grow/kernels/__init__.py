"""The compiled part of the learner. Nothing here allocates: `whytree.core.grow` owns every array."""
