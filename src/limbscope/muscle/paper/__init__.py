"""The distortion method of Ramu et al. (Sensors 2022, 22, 6498), and its tracking comparator."""
