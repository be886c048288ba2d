"""The steps of the labelling loop. Each works from stored state, and is safe to repeat."""
