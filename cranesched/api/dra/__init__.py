"""Dynamic resource allocation: claims, device classes and slices."""
