import openai

from agent_adapter.testing import Call, Reply, ScriptedServer, ServerRequest


def script(request: ServerRequest) -> Reply:
    if request.tool_results:
        return Reply(f"In stock: {request.tool_results[-1].content}")
    return Reply(calls=[Call("stock", {"sku": "A1"}, id="c1")])


with (
    ScriptedServer(script) as server,
    openai.OpenAI(base_url=server.openai_url, api_key="unused") as client,
):
    chat = client.chat.completions
    messages = [{"role": "user", "content": "Any A1 left?"}]
    messages.append(chat.create(model="any", messages=messages).choices[0].message)
    try:
        chat.create(model="any", messages=messages)
    except openai.BadRequestError:
        print("refused: the call has no result")
    messages.append({"role": "tool", "tool_call_id": "c1", "content": "4"})
    print(chat.create(model="any", messages=messages).choices[0].message.content)
