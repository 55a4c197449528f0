"""Measurements of how far capmap can be trusted. docs/validation.md gives their results."""
