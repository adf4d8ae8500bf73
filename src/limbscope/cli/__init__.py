"""The command line: it parses options, calls one job and prints the outcome."""
