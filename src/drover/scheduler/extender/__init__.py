"""Serves kube-scheduler as an extender, so that it too can place shares and keep ring rules."""
