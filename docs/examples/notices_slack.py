from starlette.applications import Starlette
from starlette.routing import Mount

import agent_adapter as aa
from agent_adapter.approval import StateApprovalStore
from agent_adapter.backends.apprise import AppriseNotifier
from agent_adapter.backends.slack import SlackNotifier

inbox = "https://tools.example.com/review"
slack = SlackNotifier(
    "xoxb-your-bot-token",
    signing_secret="your-signing-secret",
    channel="#approvals",
    channels={"finance": "#finance"},
    users={"U024BE7LH": aa.Principal("ann", claims={"groups": ["finance"]})},
    inbox_url=inbox,
)
mail = AppriseNotifier("mailtos://desk:password@example.com?to=team@example.com", inbox_url=inbox)
port = aa.DeferredApproval(StateApprovalStore("state.db"), notify=[slack, mail])
executor = aa.Executor(approval=port)

# Serve this, and give Slack https://tools.example.com/slack/ as the app's interactivity URL.
app = Starlette(routes=[Mount("/slack", slack.app(executor))])
