"""Keeping the store and a Label Studio project in step."""
