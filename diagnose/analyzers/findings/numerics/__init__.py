"""Findings about iterative solvers and training loops."""
