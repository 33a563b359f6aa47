"""Judges a cluster by what it can see for itself. It imports nothing of Drover, so it shares none of its mistakes."""
