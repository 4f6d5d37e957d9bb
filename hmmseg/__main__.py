"""`python -m hmmseg`."""

from hmmseg.cli.launch import run

if __name__ == "__main__":
    run()
