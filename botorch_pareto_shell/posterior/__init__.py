"""What a model predicts of many rows, by the fastest way that is right."""
