"""Frozen values, errors and the progress hook."""
