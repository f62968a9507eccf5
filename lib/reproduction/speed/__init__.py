"""The speed benchmark. Nothing is imported here, so that a measured process holds only what it uses."""
