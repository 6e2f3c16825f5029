"""Decision trees that explain every decision. `whytree.core` is the public Python API."""

__version__ = "3.0.0"
