"""Chooses pods to evict, by priority or by quota, to make room for a pod or a group."""
