from datetime import date

from pydantic import BaseModel

import agent_adapter as aa


class Slot(BaseModel):
    day: date


@aa.tool(asks=True)
async def book(room: str, ctx: aa.ToolContext) -> str:
    """Book a room."""
    slot = await ctx.ask(f"When do you want {room}?", Slot)
    return f"{room} is yours on {slot.day:%A}"


executor = aa.Executor(state="state.db")
try:
    executor.run_sync("book", {"room": "the garden room"})
except aa.ApprovalPending as parked:
    print(parked.request.question.text)
    answer = aa.Decision(approved=True, answer={"day": "2027-01-04"})
    print(executor.resume_sync(parked.approval_id, answer).value)
