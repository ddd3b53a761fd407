"""Models out and in: export a run, predict with it, or track a model that was fitted elsewhere."""
