"""The rules that go by measured load."""
