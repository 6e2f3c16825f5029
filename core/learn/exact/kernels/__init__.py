"""The compiled part of the learner. Nothing here allocates: `whytree.core.learn.exact` owns every array."""
