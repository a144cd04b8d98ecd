"""What a design is: its stages, notation and effects. The built-in ones are in `builtin/`."""
