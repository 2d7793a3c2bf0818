"""Reading tables, encoding their features, and the goals stated on their columns."""
