"""All model code. Importing this package is cheap; importing its modules loads torch."""
