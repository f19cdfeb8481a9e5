"""Reading a data set whole, checking it, and adding it to a study."""
