"""One reader for each format of recording. `io.recordings` chooses among them."""
