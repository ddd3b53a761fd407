"""Pure figure functions: a table in, a Plotly figure out."""
