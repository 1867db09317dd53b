"""ID3 and C4.5: trees with a branch for each level."""
