"""Decoding, downloading and keeping pictures."""
