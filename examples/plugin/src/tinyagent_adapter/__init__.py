import tinyagent

from agent_adapter import ToolContext, run_sync
from agent_adapter.integrations.base import (
    ExportedTool,
    GateCall,
    IntegrationBase,
    ModelMeter,
    ask_inline,
)
from agent_adapter.models import usage_openai_chat


class TinyAgentIntegration(IntegrationBase):
    name = "tinyagent"
    requires = ("tinyagent",)

    def export_tool(self, spec, *, executor=None, ctx=None):
        tool = ExportedTool(spec, self.name, executor=executor, ctx=ctx)

        def run(call_id, arguments):
            return tool.run_sync(arguments, self.bind_context(call_id)).text

        run.exported = tool
        return tinyagent.Tool(tool.name, tool.description, tool.parameters, run)

    def bind_context(self, call_id):
        return ToolContext(call_id=call_id)

    def bind_approval(self, port, registry):
        def gate(tool, call_id, arguments):
            call = GateCall(tool.run.exported, arguments, self.bind_context(call_id))
            answer = run_sync(ask_inline(port, call))
            return None if answer.allowed else answer.text

        return gate


def tinyagent_meter(executor=None):
    meter = ModelMeter(executor)

    def around_model(model, send):
        call = meter.start_sync(model)
        with call:
            reply = send()
        call.finish_sync(usage_openai_chat(reply))
        return reply

    return around_model


INTEGRATION = TinyAgentIntegration()
