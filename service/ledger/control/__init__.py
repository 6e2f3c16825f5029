"""Change control as the chain records it: who proposed, approved and rolled back each version."""
