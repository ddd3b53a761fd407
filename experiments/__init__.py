"""The experiment scripts. Each is a module with a `run(study)` on the public API; copy one to start your own."""
