"""Findings about jobs that break."""
