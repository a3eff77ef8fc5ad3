"""Runs the command for launchers that take a module, as in `torchrun -m lookonce`."""

from lookonce.cli.main import main

if __name__ == "__main__":
    main()
