"""`python run.py ...` is the installed `lookonce ...`, run from this checkout."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[:0] = [str(Path(__file__).resolve().parent / folder) for folder in ("pipeline", "engines")]
    from lookonce.cli.main import main

    main()
