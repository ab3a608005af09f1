"""The whole service on an API server in memory, in virtual time. A seed settles everything."""
