"""The one in-memory API server: a store, its request handlers, and two ways to reach them."""
