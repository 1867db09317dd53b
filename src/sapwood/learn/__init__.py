"""Split search, growers and pruning."""
