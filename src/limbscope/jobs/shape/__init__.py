"""`limbscope shape`: build, fit and validate."""
