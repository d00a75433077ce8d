"""Tasks that unfold in time."""
