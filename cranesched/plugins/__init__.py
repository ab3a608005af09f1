"""The built-in plugins: one module or package for each feature."""
