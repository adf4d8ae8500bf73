"""Tracking with a trained network. Only `networks` and `training` need PyTorch."""
