import agent_adapter as aa
from agent_adapter.memory import MemoryScope, SQLiteMemory, memory_tools

memory = SQLiteMemory("memory.db", retention_days=90)
executor = aa.Executor(aa.Registry(memory_tools(memory)))

monday = executor.context(user_id="ann", thread_id="monday")
executor.run_sync("remember", {"text": "Ann prefers aisle seats"}, monday)
friday = executor.context(user_id="ann", thread_id="friday")
print(executor.run_sync("recall", {"query": "Which seat?"}, friday)[0]["text"])

ann = MemoryScope(user_id="ann")
print(len(memory.export_sync(ann)), "exported,", memory.delete_sync(scope=ann), "erased")
