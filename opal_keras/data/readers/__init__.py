"""Find and read annotations, one file to a format."""
