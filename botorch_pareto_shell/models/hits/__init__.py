"""Models of which rows are hits."""
