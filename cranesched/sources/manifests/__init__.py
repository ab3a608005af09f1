"""Turns manifests into the objects that a cluster would hold once they were applied."""
