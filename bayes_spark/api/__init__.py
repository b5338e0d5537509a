"""The public functions: one for each command, with the same name and options."""
