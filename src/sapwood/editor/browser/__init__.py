"""The editor in a browser: the report's page, served from this machine with an `Editor` behind it."""
