"""The probe's thread, and what it measures at each tick."""
