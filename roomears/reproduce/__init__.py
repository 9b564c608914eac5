"""The papers' experiments, in simulated rooms. Each is a module with `run(trials) -> Report`."""
