"""What the findings about loops share."""
