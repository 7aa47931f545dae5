// Drives an AG-UI endpoint as a front end does. The client checks each event's shape and order.
import { HttpAgent } from "@ag-ui/client";

const agent = new HttpAgent({
  url: process.argv[2],
  headers: { "X-User": "ann" },
  initialMessages: [{ id: "m1", role: "user", content: "Refund both orders." }],
});
const outcomes = [];
const progress = [];
agent.subscribe({
  onRunFinishedEvent: ({ event }) => void outcomes.push(event.outcome),
  onRunErrorEvent: ({ event }) => void outcomes.push({ type: event.code }),
  onCustomEvent({ event }) {
    if (event.name === "agent_adapter.tool.progress") progress.push(event.value.message);
  },
});
const tools = [{ name: "confetti", description: "Celebrate.", parameters: { type: "object" } }];

await agent.runAgent({ tools });
const [first, second] = outcomes[0].interrupts;
const resume = [
  { interruptId: first.id, status: "resolved", payload: { approved: true } },
  { interruptId: second.id, status: "cancelled" },
];
await agent.runAgent({ tools, resume });

const [toolCallId] = outcomes[1].pendingToolCallIds;
agent.addMessage({ id: "m2", role: "tool", toolCallId, content: "thrown" });
await agent.runAgent({ tools });
const messages = structuredClone(agent.messages);

await agent.runAgent({ tools, resume });
console.log(JSON.stringify({ outcomes, progress, messages, state: agent.state }));
