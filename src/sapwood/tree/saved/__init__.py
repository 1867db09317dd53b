"""The model file: its records, and how a tree is written to them and read back."""
