"""The input of read-only commands: an engine filled from files, a snapshot or a live cluster."""
