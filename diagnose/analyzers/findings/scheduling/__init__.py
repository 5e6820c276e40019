"""Findings about how the work is cut up and handed out."""
