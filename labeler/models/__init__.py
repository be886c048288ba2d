"""Model versions: training them, choosing the one that serves, and running it."""
