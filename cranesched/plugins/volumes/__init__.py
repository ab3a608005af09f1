"""The volume plugins: binding, zones, attach limits and sharing restrictions."""
