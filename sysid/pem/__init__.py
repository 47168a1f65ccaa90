"""Batch prediction-error methods (Parisini and Fenu, lecture 12)."""
