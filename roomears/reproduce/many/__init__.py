"""The three parts of the experiment `many_sources`."""
