"""From measurements as they come to what a model is fitted to, and which rows may be chosen."""
