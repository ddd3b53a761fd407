"""From a file's bytes, a built-in name or a DataFrame to a table of cells, and from a table to CSV."""
