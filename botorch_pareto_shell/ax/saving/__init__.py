"""How an experiment with our strategy is saved and loaded."""
