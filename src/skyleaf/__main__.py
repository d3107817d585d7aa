"""`python -m skyleaf`."""

from skyleaf.cli import main

if __name__ == "__main__":
    main()
