"""The configuration file, and the descheduler's and extenders' parts of it."""
