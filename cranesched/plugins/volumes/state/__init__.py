"""Which volumes are free, promised and attached."""
