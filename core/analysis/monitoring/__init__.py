"""How a population, or its decisions, differ from another: drift and comparisons."""
