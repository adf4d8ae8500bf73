"""`limbscope run` and `limbscope draft`."""
