"""Watches a block of code in this very process.

The probe runs here. All else that `diagnose run` does runs in a helper process: a thread would compete with the block
for the GIL, and make it unsafe to fork.
"""
