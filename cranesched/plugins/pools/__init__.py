"""Ordered node pools: which pools a pod may use, and the order in which pods are scaled in."""
