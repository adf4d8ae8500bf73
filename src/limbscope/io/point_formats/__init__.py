"""One reader for each format of markers or landmarks. `io.points` chooses among them."""
