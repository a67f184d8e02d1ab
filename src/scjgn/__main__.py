"""``python -m scjgn`` is the command ``scjgn``."""

from ._command import main

if __name__ == "__main__":
    main()
