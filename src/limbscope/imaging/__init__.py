"""Image processing that the muscle and landmark methods share."""
