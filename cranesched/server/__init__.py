"""The running scheduler."""
