"""Work that is done again and again, where once would do."""
