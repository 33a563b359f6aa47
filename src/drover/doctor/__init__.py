"""`drover doctor`: a snapshot of a cluster, pure checks over it, and a bundle for whoever helps."""
