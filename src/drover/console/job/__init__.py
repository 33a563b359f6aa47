"""The parts of a job's page, one for each of its tabs."""
