"""The evidence by which `losses` tells one cause of idle time from another."""
