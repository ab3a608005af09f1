"""Plans evictions that relieve hot nodes and empty lightly packed ones."""
