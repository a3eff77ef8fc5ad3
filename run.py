"""Runs the `lookonce` command from this checkout, without installing it."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[:0] = [str(Path(__file__).resolve().parent / folder) for folder in ("pipeline", "engines")]
    try:
        from lookonce.cli.main import main
    except ModuleNotFoundError as error:
        sys.exit(f"{error}. Use `make run ARGS=...`, which installs what is needed, or `. .venv/bin/activate`.")
    main()
