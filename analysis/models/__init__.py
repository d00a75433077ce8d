"""Subject models: whatever can be fitted can also be simulated."""
