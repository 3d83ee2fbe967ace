"""Translates the elementary functions into Coq, where `coq/elementary` proves their bounds."""
