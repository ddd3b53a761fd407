"""Trees → what they say about rows: effects, reasons and intervals."""
