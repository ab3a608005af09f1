"""One module for each view of the page. Each turns the engine's state into plain data."""
