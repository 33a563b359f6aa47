"""A module for each page. The server imports them all, and `frame.page` gives each its address."""
