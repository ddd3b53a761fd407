"""The server's defaults, apart from it so that the command's help loads nothing heavy."""

DEFAULT_PORT = 8050
DEFAULT_UPLOAD_MB = 200
PASSWORD_VARIABLE = "FORESTLAB_PASSWORD"
