"""Pods, nodes, quantities, selectors and configuration, as plain values."""
