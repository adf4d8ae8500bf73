"""The result store, batches of inputs, and the processes that work on them."""
