import agent_adapter as aa

schema = {
    "type": "object",
    "properties": {"from": {"type": "string"}, "page-size": {"type": "integer", "maximum": 100}},
    "required": ["from"],
}


def forward(**arguments: object) -> str:
    return f"sent {arguments}"


spec = aa.spec_from_schema("crm/list.v2", "List contacts.", schema, forward)
print(spec.name, spec.portable)

executor = aa.Executor(aa.Registry([spec]))
print(executor.run_sync("crm/list.v2", {"from": "2026-01-01", "page-size": None}))
