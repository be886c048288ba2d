"""Replaying the loop with a labelled file as the annotator."""
