"""A run cut into the steps that its author would recognise."""
