"""Running totals that stay bounded however long the job runs."""
