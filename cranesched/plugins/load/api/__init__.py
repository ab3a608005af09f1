"""Measured load: how it is reported, the settings that act on it, and what nodes say of it."""
