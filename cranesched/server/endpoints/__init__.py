"""The secure port: health, metrics and the configuration in force."""
