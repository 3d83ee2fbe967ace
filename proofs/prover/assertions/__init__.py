"""Finds the expressions whose ranges the source asserts, and writes them in Coq's language."""
