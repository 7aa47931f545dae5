"""What `hook install` has an agent run: `agent-adapter hook`, without loading the command line."""

import sys

from ._answering import answer

if __name__ == "__main__":
    answer(sys.argv[1:])
