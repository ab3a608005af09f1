"""The way in for read-only commands: an engine filled from files, a snapshot or a live cluster."""
