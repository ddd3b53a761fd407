"""The Dash dashboard and the `forestlab` entry point."""
