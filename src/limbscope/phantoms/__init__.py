"""Synthetic scans and bones with known truth. They share no code with the methods."""
