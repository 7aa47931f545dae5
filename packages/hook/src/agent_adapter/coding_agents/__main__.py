"""What `hook install` has an agent run: `agent-adapter hook`, without loading the command line."""

import gc
import sys
from importlib import import_module
from threading import Lock
from types import ModuleType
from typing import Any

# Others import these, and a call uses none of them: pydantic the first, even with its plug-ins
# switched off, and `shutil` and `traceback` the rest.
_SELDOM_USED = ("importlib.metadata", "bz2", "lzma", "textwrap", "tokenize")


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
    module = sys.modules.setdefault(name, stand_in)
    package, _, last = name.rpartition(".")
    if package:
        setattr(import_module(package), last, module)


if __name__ == "__main__":
    gc.disable()  # as `answer` does, but before its imports
    for module in _SELDOM_USED:
        import_on_use(module)
    from ._answering import answer

    answer(sys.argv[1:])
