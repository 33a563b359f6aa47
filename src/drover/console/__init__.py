"""The web console. It has no rights of its own: each read and action is made as the user who signed in."""
