from agent_adapter.context import CompressionPolicy, RemoveOldMessages, compress_for_sync

chat = [{"role": "system", "content": "Be brief."}]
for n in range(200):
    chat.append({"role": "user", "content": f"Where is order {n}?"})
    chat.append({"role": "assistant", "content": "It is on its way. " * 10})

policy = CompressionPolicy(
    start_when_tokens_over=4_000, shrink_to_tokens=2_000, steps=[RemoveOldMessages()]
)
smaller, report = compress_for_sync(chat, policy)
print(f"{report.tokens_before} -> {report.tokens_after} tokens")
print(smaller[0] is chat[0])
