"""A network beside its observers, on the same fresh trials."""
