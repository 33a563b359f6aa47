"""The job wizard. Its form is plain data, and only the modules named for parts of the page know of a browser."""
