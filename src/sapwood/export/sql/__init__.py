"""A tree as one SELECT statement."""
