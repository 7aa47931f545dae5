import type { RunEvent } from "./types.ts";

/** The events of one response; a frame that was cut off is dropped. */
export async function* eventsIn(body: ReadableStream<Uint8Array>): AsyncGenerator<RunEvent> {
  const reader = body.getReader();
  const decoder = new TextDecoder();
  let unread = "";
  try {
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      const frames = (unread + decoder.decode(chunk.value, { stream: true })).split("\n\n");
      unread = frames.pop() ?? "";
      for (const frame of frames) {
        const data = /^data: (.*)$/m.exec(frame)?.[1];
        if (data) yield { id: Number(/^id: (\d+)$/m.exec(frame)?.[1]), ...JSON.parse(data) };
      }
    }
  } finally {
    await reader.cancel().catch(() => undefined);
  }
}
