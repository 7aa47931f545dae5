"""`python -m agent_adapter.optimiser`."""

import sys

from agent_adapter.cli import main

if __name__ == "__main__":
    main(["optimise", *sys.argv[1:]])
