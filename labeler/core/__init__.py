"""Values and rules, with no input or output."""
