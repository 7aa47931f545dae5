import httpx

import agent_adapter as aa
from agent_adapter.integrations.openapi import BearerAuth, import_openapi

DOCUMENT = """
openapi: 3.1.0
servers: [{url: "https://api.example.com"}]
paths:
  /bookings/{id}:
    get: {operationId: getBooking, summary: Show a booking.}
    delete: {operationId: cancelBooking, summary: Cancel a booking.}
"""
TOKENS = {"ann": "anns-token"}


def stand_in(request: httpx.Request) -> httpx.Response:
    print(request.method, request.url, request.headers["authorization"])
    return httpx.Response(200, json={"room": 12})


api = {
    "spec": DOCUMENT,  # or a path
    "credentials": lambda ctx: BearerAuth(TOKENS[ctx.user_id]),
    "client_factory": lambda: httpx.AsyncClient(transport=httpx.MockTransport(stand_in)),
}
registry = aa.Registry()
import_openapi(registry, **api, operations=["getBooking"], tags=["untrusted"])
import_openapi(registry, **api, operations=["cancelBooking"], confirm=True)

executor = aa.Executor(registry)
print(executor.run_sync("getBooking", {"id": "B/7"}, executor.context(user_id="ann")))
print([(spec.name, spec.effects) for spec in registry])
