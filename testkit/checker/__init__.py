"""Judges a record of changes to API objects. It knows the rules from the manual, and not from the code."""
