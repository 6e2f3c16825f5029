"""How a model fares on later rows: drift, outcomes against what it stated, and comparisons of two versions."""
