"""Whole studies: a sheet of trials, each run through the analyses, and the tables across them."""
