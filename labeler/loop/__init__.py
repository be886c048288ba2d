"""The running service: its turns, its background jobs and the ML backend's answers."""
