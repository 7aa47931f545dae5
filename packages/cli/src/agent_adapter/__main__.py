"""`python -m agent_adapter`."""

from agent_adapter.cli import main

if __name__ == "__main__":
    main()
