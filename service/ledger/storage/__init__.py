"""How decisions, and what is added to them later, are written, hashed and sealed into the chain."""
