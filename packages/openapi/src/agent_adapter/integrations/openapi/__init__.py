"""Tools from an OpenAPI or Swagger document, one for each operation."""

from ._auth import Auth, BearerAuth, HeaderAuth, QueryAuth
from ._importing import import_openapi
from ._integration import INTEGRATION, OpenAPIIntegration

__all__ = [
    "INTEGRATION",
    "Auth",
    "BearerAuth",
    "HeaderAuth",
    "OpenAPIIntegration",
    "QueryAuth",
    "import_openapi",
]
