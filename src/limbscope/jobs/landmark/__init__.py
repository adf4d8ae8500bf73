"""`limbscope landmark`: track, train and validate."""
