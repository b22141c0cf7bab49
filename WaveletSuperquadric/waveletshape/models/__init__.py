"""Trained models: inference only."""
