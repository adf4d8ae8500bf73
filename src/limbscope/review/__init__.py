"""The local web page on which results are checked and corrected."""
