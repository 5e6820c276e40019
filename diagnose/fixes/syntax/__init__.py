"""Reading and rewriting Python source with libcst, which keeps comments and layout."""
