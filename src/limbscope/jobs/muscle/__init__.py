"""`limbscope muscle`."""
