"""Who may do what, and who did: keys, roles and events."""
