"""What to conclude from a campaign."""
