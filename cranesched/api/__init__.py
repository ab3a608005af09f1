"""Pods, nodes, quantities, selectors and other API objects, as plain values."""
