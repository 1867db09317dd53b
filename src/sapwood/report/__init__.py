"""The HTML report: one file that needs nothing else, and holds no row of the data."""
