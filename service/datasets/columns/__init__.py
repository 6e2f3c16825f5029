"""Working out each column's name, type and profile from its cells."""
