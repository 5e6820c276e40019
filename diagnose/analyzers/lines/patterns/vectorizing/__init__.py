"""Work on arrays and tables that is done value by value, and could be done on all values at once."""
