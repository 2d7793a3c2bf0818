"""What cells, column names and conditions say, as people write them."""
