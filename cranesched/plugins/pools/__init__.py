"""Ordered pools: the way that a pod takes through them, and what follows from where pods are."""
