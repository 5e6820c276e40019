"""Faults of dataframes, arrays and bags, traced to the line that built them. The findings ask here first."""
