"""`python -m somlens`, for where the `somlens` script is not on the PATH."""

from somlens.cli.app import main

if __name__ == "__main__":
    main()
