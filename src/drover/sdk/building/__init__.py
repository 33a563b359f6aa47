"""Turns a job as typed data into the manifest of its kind. Nothing here talks to a cluster."""
