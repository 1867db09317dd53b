"""A tree as SQL, Python or ONNX that gives exactly its answers."""
