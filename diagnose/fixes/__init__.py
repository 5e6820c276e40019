"""A remedy as an edit to the user's source, and the rules by which an edit is kept. Nothing here runs a job."""
