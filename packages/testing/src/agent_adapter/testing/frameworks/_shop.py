"""The tools of the conformance suite. Their effects go to a file, which processes share."""

from __future__ import annotations

import asyncio
import base64
import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from agent_adapter import Image, Registry, ToolError

SECRET = "hunter2-internal"
PICTURE = Image(
    base64.b64decode(
        "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
    ),
    "image/png",
)


class Address(BaseModel):
    street: Annotated[str, Field(description="Street and number.")]
    floor: int | None = None


class Receipt(BaseModel):
    number: str


class Shop:
    def __init__(self, folder: Path) -> None:
        self._file = folder / "effects.jsonl"
        self._file.touch()
        self.loop: asyncio.AbstractEventLoop | None = None
        """The loop on which the framework runs, if it is driven from async code."""

    @property
    def effects(self) -> list[Any]:
        return [json.loads(line) for line in self._file.read_text("utf-8").splitlines()]

    def _did(self, effect: Any) -> None:
        with self._file.open("a", encoding="utf-8") as file:
            file.write(json.dumps(effect) + "\n")

    def registry(self) -> Registry:
        registry = Registry()
        plain = (self.find, self.track, self.ship, self.refuse, self.crash, self.wait)
        for tool in (*plain, self.summary, self.receipt, self.picture, self.tip):
            registry.wrap(tool)
        registry.wrap(self.refund, confirm=True)
        registry.wrap(self.book, effects="write")
        registry.wrap(self.set_up, rename={"own": "self"})
        return registry

    def find(self, order: str) -> str:
        """Find an order."""
        self._did(f"find {order}")
        return f"found-{order}"

    async def track(self, order: str) -> str:
        """Track an order."""
        await asyncio.sleep(0)
        self._did(f"track {order}")
        return f"tracked-{order}"

    def ship(self, to: Address, speed: Literal["slow", "fast"], note: str = "none") -> str:
        """Ship a parcel.

        Args:
            to: Where it goes.
            speed: How soon it arrives.
            note: Words for the driver.
        """
        self._did([to.street, to.floor, speed, note])
        return "shipped"

    def set_up(self, config: str, own: str, schema: str, ctx: str) -> str:
        """Take arguments whose names frameworks also use."""
        self._did([config, own, schema, ctx])
        return "set-up"

    def refuse(self) -> str:
        """Fail with words for the model."""
        raise ToolError("the shop is closed")

    def crash(self) -> str:
        """Fail with words that the model must not see."""
        raise ConnectionError(SECRET)

    def refund(self, order: str, amount: int) -> str:
        """Refund an order."""
        if amount == 0:
            raise ToolError("there is nothing to refund")
        self._did(f"refund {order} {amount}")
        return f"refunded-{amount}"

    def tip(self, amount: int = 1) -> str:
        """Give a tip."""
        self._did(f"tip {amount}")
        return "tipped"

    def book(self, guests: int) -> str:
        """Book a table."""
        self._did(f"book {guests}")
        return f"booking-{len(self.effects)}"

    def wait(self) -> str:
        """Block until the framework's event loop has shown that it still runs."""
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            if self.loop is not None:
                asyncio.run_coroutine_threadsafe(asyncio.sleep(0), self.loop).result(10)
            self._did("waited")
        return "waited"

    def summary(self) -> dict[str, Any]:
        """Give a dict."""
        return {"open": True, "owner": None}

    def receipt(self) -> Receipt:
        """Give a model."""
        return Receipt(number="R-17")

    def picture(self) -> list[Any]:
        """Give an image with a caption."""
        return ["a red dot", PICTURE]
