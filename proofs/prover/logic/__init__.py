"""Formulas, the facts that they may use, and the solver."""
