"""What a model predicts of many rows, by the fastest way that is right.

``marginals.Predictor`` is the interface, for any model. ``draws`` samples what it predicts.
"""
