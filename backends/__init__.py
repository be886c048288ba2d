"""All model code. Importing this package is cheap; many of its modules load torch."""
