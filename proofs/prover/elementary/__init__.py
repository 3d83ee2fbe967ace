"""The proofs in Coq about the elementary functions, and the translation that they start from."""
