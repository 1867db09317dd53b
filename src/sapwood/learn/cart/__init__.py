"""CART: two-way splits, grown in place on columns that are sorted once."""
