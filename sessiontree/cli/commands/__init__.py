"""The commands. Each is found by its name and the suffix `_command`."""
