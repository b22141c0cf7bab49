"""Training a model from labelled cases."""
