from sapwood.learn.greedy.monotonic import clip_to_constraints  # noqa: F401
