"""The stated limits of a table."""

from forestlab.errors import ForestlabError

MAX_FILE_BYTES = 8 * 2**30  # on disk, and again after unpacking
MAX_EXPANSION = 250  # unpacked size over packed size; tables reach about 10, and sparse ones about 100
MAX_ROWS = 20_000_000
MAX_COLUMNS = 100_000
MAX_CLASSES = 1_000


def require_shape(rows: int, columns: int, name: str) -> None:
    for count, limit, noun in ((rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")):
        if count > limit:
            raise ForestlabError(f"{name} has more than {limit:,} {noun}, which is the limit. Use a part of it.")
