import agent_adapter as aa


class StaffOnlyDeletes:
    def visible(self, spec, ctx):
        return spec.effects != "destructive" or ctx.state.get("role") == "staff"

    def check(self, inv):
        if inv.call.arguments.get("days", 365) < 30:
            inv.require_approval("it deletes recent records")


@aa.tool(effects="destructive")
def purge(days: int) -> str:
    """Delete the records older than `days`."""
    return "purged"


executor = aa.Executor(policy=StaffOnlyDeletes())
for role in ("guest", "staff"):
    call = aa.ToolCall(name="purge", arguments={"days": 90})
    print(role, executor.run_call_sync(call, executor.context(state={"role": role})).status)
