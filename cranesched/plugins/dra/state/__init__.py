"""Devices, and the claims that hold them."""
