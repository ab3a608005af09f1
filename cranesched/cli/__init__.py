"""Commands, flags and printing. Commands import what they need late, so that `--help` is quick."""
