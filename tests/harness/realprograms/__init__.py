"""Checks of offwake on the distribution's own servers."""
