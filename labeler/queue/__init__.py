"""Which post to label next, and the few-shot sets that the order aims at."""
