"""Readers of node and pod usage."""
