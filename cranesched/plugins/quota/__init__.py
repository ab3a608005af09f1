"""The elastic quota tree: admission against max, and reclaim up to min."""
