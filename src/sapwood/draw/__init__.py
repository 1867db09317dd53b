"""Pictures of a tree. One scene is composed, and SVG and matplotlib each paint it."""
