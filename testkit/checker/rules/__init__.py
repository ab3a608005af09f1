"""What a placement must respect, one module for each feature."""
