"""`limbscope compare`."""
