"""A table of candidates, made from the levels of factors."""
