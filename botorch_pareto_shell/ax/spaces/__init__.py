"""Any search space, with no table."""
