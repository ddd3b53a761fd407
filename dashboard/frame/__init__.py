"""What surrounds every page: its address, its selection of runs, its controls and the navigation."""
