"""The spec of a sweep, its grid, and running it on threads or a Dask cluster."""
