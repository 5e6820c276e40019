"""Rules that pass or fail a job: on their own, or against a baseline."""
