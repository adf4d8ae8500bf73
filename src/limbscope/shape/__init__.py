"""Statistical shape models of bones."""
