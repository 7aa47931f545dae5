import agent_adapter as aa


def shouting_model(request: aa.LLMRequest) -> dict:
    question = request.messages[-1].content
    return {"text": question.upper(), "usage": {"input_tokens": 3, "output_tokens": 3}}


model = aa.CallableModel(shouting_model, provider="attic", model="shout-1")
request = aa.LLMRequest(messages=(aa.Message(role="user", content="is anyone there?"),))
reply = aa.run_sync(model.generate(request))
print(reply.model, reply.text, reply.usage.output_tokens)
