"""A cluster that keeps changing, for the simulation and the soak alike."""
