"""Decision trees that explain every decision. `whytree.core` is the public Python API."""

__version__ = "2.0.0"
