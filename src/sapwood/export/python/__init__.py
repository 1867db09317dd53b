"""A tree as a Python module with no dependency."""
