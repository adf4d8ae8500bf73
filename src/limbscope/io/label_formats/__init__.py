"""Other tools' label files. `io.labels` chooses among them."""
