"""`fastml kernels`: `reach` finds them, `command` picks one, and `views` prints it."""
