"""Long work, done in subprocesses, one after another."""
