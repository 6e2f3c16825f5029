"""How methods 1 and 2 explain a refusal. Released versions go by this code, so what it answers must never change."""
