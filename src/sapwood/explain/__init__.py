"""A tree in words: its conditions, its rules, one row's path and the worksheet of a node."""
