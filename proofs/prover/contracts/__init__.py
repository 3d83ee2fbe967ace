"""What the values of the code mean, and what each function promises to its callers."""
