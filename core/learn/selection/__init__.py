"""From grown trees to one finished model: pruning, cross-validation, the automatic search and decisions."""
