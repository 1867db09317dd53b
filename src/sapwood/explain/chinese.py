"""The fixed words in Chinese."""

CHINESE: dict[str, str] = {}
