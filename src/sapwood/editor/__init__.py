"""Building or changing a tree by hand, one step at a time."""
