"""Trees → curves, importances, correlation and predictions, the same way for both engines."""
