"""Rendering: terminal text, figures and HTML."""
