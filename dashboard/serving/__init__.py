"""The web server around the app: who may ask, and where it listens."""
