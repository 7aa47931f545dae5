import agent_adapter as aa
from agent_adapter.models import OutputSchema, PartialOutput, StreamDone
from agent_adapter.testing import ScriptedModel

model = ScriptedModel(['{"carrier": "Northern Freight"}'])
shape = {"type": "object", "properties": {"carrier": {"type": "string"}}, "required": ["carrier"]}
request = aa.LLMRequest(
    messages=(aa.Message(role="user", content="Who has my parcel?"),),
    output_schema=OutputSchema(name="Shipment", json_schema=shape),
)


async def main() -> None:
    async for event in model.stream(request):
        if isinstance(event, PartialOutput):
            print("so far:", event.value)
        elif isinstance(event, StreamDone):
            print("checked:", event.response.parsed)


aa.run_sync(main())
