"""WisdoM: background about hard posts, and its fusion into their predictions."""
