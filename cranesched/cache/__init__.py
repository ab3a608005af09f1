"""The cluster as arrays and indexes, and trials on it."""
