"""Importing and exporting a project's posts."""
