"""Builds Drover's image with no container engine and no root. `make image` and the Containerfile both run it."""
