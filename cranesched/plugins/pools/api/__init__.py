"""PlacementPolicy, ResourcePolicy and the annotations that order pools."""
