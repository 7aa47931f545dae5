"""The conformance suite that every framework integration passes, first party or third party."""

from pkgutil import iter_modules

import pytest

pytest.register_assert_rewrite(*(f"{__name__}.{module.name}" for module in iter_modules(__path__)))

from ._contract import FrameworkContract  # noqa: E402
from ._pauses import PauseContract  # noqa: E402
from ._scene import Scene  # noqa: E402

__all__ = ["FrameworkContract", "PauseContract", "Scene"]
