"""Files to frames, and frames to encoded columns."""
