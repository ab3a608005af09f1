"""A what-if: edits to a set of manifests, with what controllers would then do to its pods."""
