"""The Dash dashboard and the `forestlab` entry point. The server's defaults are here, so that help is quick."""

DEFAULT_PORT = 8050
DEFAULT_UPLOAD_MB = 200
PASSWORD_VARIABLE = "FORESTLAB_PASSWORD"
