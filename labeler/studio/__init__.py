"""Label Studio: its API, its payloads, the ML backend protocol, and a private instance of it."""
