"""`python -m fastml` is the `fastml` command."""

from fastml._commands.main import main

if __name__ == "__main__":
    main()
