import asyncio

from dbos import DBOS
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.exec.checkpoints import SQLiteCheckpointStore
from agent_adapter.integrations.dbos import DbosFlows, DurableFlows


class Post(BaseModel):
    published: bool = False


flow = aa.Flow("post", state=Post)
flow.node("publish", lambda post: {"published": True}, pause=True).end("publish")


async def main() -> None:
    executor = aa.Executor(approval=aa.DeferredApproval.sqlite("blog.db"))
    store = SQLiteCheckpointStore("blog.db")
    runner = aa.FlowRunner(executor, checkpoints=store, checkpoint_key=b"sixteen-bytes-or-more")
    DBOS(config={"name": "blog", "system_database_url": "sqlite:///dbos.db"})
    flows = DbosFlows(DurableFlows(runner, [flow]))
    DBOS.launch()

    await flows.start("post", {}, run_id="post-1")
    waiting = await flows.pending("post-1", timeout_s=60)
    await executor.decide(waiting.approval_id, True)
    await flows.notify("post-1", waiting.approval_id)
    print((await flows.result("post-1")).state)


asyncio.run(main())
DBOS.destroy()
