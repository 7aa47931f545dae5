from agent_adapter.context import convert

call = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"order": 7}'}}
chat = [
    {"role": "user", "content": "Where is order 7?"},
    {"role": "assistant", "content": None, "tool_calls": [call]},
    {"role": "tool", "tool_call_id": "c1", "content": "In Leeds"},
]
for message in convert(chat, to="anthropic"):
    print(message)
