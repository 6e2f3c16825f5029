"""The mathematics of whytree. What `__all__` lists is public; every other module is internal."""
