"""Random-forest experiments, tracked in MLflow."""
