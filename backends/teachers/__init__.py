"""The pretrained models that pre-annotate before there is a GMP, and then teach it."""
