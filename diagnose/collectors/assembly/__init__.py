"""Records in, one `Run` out."""
