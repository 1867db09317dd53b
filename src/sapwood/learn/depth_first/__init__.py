"""Growing a tree depth first on a stack of instances, which ID3, C4.5 and model trees share."""
