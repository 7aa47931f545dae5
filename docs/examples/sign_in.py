import agent_adapter as aa
from agent_adapter.server import SignIn, create_app

registry = aa.Registry()


@registry.tool
def my_groups(ctx: aa.ToolContext) -> list[str]:
    """List the caller's groups."""
    return list(ctx.principal.groups)


sign_in = SignIn(
    "https://login.example.com/realms/staff",
    url="https://tools.example.com",
    groups_claim="realm_access.roles",
    approver_groups=["reviewers"],
    client_id="tools-inbox",
)
app = create_app(registry, state="state.db", authenticate=sign_in)
