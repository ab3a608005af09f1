"""The scheduler's cache: the cluster as arrays and indexes, with changes that can be rolled back."""
