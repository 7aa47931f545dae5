"""What `hook install` has an agent run: `agent-adapter hook`, without loading the command line."""

import sys
from importlib import import_module
from threading import Lock
from types import ModuleType
from typing import Any

from ._answering import answer


def import_on_use(name: str) -> None:
    """Have `import name` give a stand-in, which loads the module when something is read from it.

    On Python 3.11, `importlib.util.LazyLoader` would load it at the import statement.
    """

    def read(attribute: str) -> Any:
        with lock:
            if sys.modules.get(name) is stand_in:
                del sys.modules[name]
        return getattr(import_module(name), attribute)

    stand_in, lock = ModuleType(name), Lock()
    vars(stand_in)["__getattr__"] = read
    sys.modules.setdefault(name, stand_in)


if __name__ == "__main__":
    import_on_use("importlib.metadata")  # pydantic imports it even with its plug-ins switched off
    answer(sys.argv[1:])
