"""How good the labels and the models are."""
