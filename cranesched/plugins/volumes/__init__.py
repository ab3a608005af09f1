"""The rules for volumes."""
