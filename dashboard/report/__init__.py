"""The report: the four answers and their evidence in one HTML file."""
