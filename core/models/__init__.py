"""What turns a row into a score. `model.py` is the interface, and all that the layers above know of a family."""
