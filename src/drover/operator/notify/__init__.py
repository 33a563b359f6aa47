"""Notifications by webhook: of what, to whom, and how they get there."""
