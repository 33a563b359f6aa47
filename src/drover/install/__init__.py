"""Puts Drover's chart into a cluster and takes it out again, with Helm. Begin with `change.py`."""
