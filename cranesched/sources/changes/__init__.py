"""A what-if: edits to an inventory, with what controllers would then do to its pods."""
