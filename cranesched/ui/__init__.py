"""The dashboard: a page on loopback, and the figures behind it."""
