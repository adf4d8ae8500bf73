"""`limbscope cycles`."""
