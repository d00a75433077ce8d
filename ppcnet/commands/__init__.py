"""The commands as Python functions: recipes over the core, analysis and training."""
