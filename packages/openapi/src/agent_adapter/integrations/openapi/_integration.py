"""The entry that discovery finds."""

from __future__ import annotations

from typing import Any, NoReturn

from agent_adapter.errors import IntegrationError
from agent_adapter.integrations.base import IntegrationBase

from ._importing import import_openapi


class OpenAPIIntegration(IntegrationBase):
    """Brings tools in, with `import_tools`; it sends none out."""

    name = "openapi"
    extra = "openapi"
    requires = ("httpx", "yaml")

    import_tools = staticmethod(import_openapi)

    def export(self, *args: Any, **options: Any) -> NoReturn:
        """Refuse, since this integration only imports tools.

        Args:
            *args: Whatever `attach` passes.

        Raises:
            IntegrationError: Always.
        """
        raise IntegrationError(
            "the openapi integration only imports tools; to describe yours in OpenAPI, "
            "use agent_adapter.server.openapi_document"
        )

    export_tool = export


INTEGRATION = OpenAPIIntegration()
