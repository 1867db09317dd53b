from sapwood.draw.typography import estimate  # noqa: F401
