"""`limbscope demo`."""
