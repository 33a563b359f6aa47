"""The chaos run: jobs flow on a real local cluster while it is hurt, and a checker watches."""
