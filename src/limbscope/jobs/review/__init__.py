"""What `limbscope review` reads, works out and saves; the page itself is in `limbscope.review`."""
