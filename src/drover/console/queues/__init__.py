"""The parts of the page of queues."""
