"""The kinds of column, and the pool of encoded candidates."""
