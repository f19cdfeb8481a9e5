"""One file to a Mammogram, and the way back to the file's coordinates."""
