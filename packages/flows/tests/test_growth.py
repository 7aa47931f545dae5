import json
import random
from dataclasses import dataclass
from typing import Annotated, Any

import pytest
from pydantic import AfterValidator, BaseModel, Field, field_validator, model_validator

import agent_adapter as aa
from agent_adapter.errors import FlowError
from agent_adapter.exec.checkpoints import MemoryCheckpointStore
from agent_adapter.flow import Merge, Route, apply_updates, keyed, merge_rules

KEY = b"k" * 16
looks = []


def looked_at(value):
    looks.append(value)
    return value


class Item(BaseModel):
    id: int
    size: int = 0


@dataclass
class Pair:
    parts: list[int]


class Big(BaseModel):
    step: int = 0
    log: Annotated[list[Annotated[int, AfterValidator(looked_at)]], Merge.append] = []
    seen: Annotated[list[dict[str, Any]], Merge.union] = []
    items: Annotated[list[Annotated[Item, AfterValidator(looked_at)]], keyed("id")] = []
    row: Annotated[tuple[Item, ...], keyed("id")] = ()
    tags: Annotated[set[str], Merge.union] = set()
    names: Annotated[dict[Any, int], Merge.update] = {}
    given: list[Annotated[int, AfterValidator(looked_at)]] = []


def looping(updates):
    flow = aa.Flow("grow", state=Big)

    async def step(state):
        return {"step": state.step + 1, **updates[state.step]}

    flow.node("step", step).end("step")
    return flow.route("step", Route(lambda s: "step" if s.step < len(updates) else [], ["step"]))


def update_of(number):
    item = {"id": number // 2, "size": number}
    return {
        "log": [number],
        "seen": [{"n": number // 2}],
        "items": [item],
        "row": item,
        "tags": {f"t{number // 2}"},
        "names": {f"n{number // 2}": number},
    }


@pytest.mark.parametrize("is_durable", [False, True])
async def test_ten_times_the_steps_validate_and_store_ten_times_as_much(is_durable):
    async def cost(steps):
        store = MemoryCheckpointStore() if is_durable else None
        runner = aa.FlowRunner(
            aa.Executor(), max_steps=steps, checkpoints=store, checkpoint_key=KEY
        )
        looks.clear()
        flow = looping([update_of(number) for number in range(steps)])
        result = await runner.run(flow, {"given": list(range(steps))})
        assert [len(result.state.log), len(result.state.seen)] == [steps, steps // 2]
        stored = store and (await store.load(result.run_id))
        return len(looks), len(repr(stored))

    small, large = await cost(40), await cost(400)
    assert large[0] < 11 * small[0] and large[1] < 12 * small[1]


@pytest.mark.parametrize("seed", range(5))
async def test_a_state_that_grew_by_pieces_is_the_one_that_whole_merges_give(seed):
    rng, rules = random.Random(seed), merge_rules(Big)
    updates = [
        {name: value for name, value in update_of(rng.randrange(20)).items() if rng.random() < 0.7}
        | ({"names": {rng.randrange(3): 1}} if rng.random() < 0.05 else {})
        | ({"given": [rng.randrange(3)]} if rng.random() < 0.2 else {})
        for _ in range(60)
    ]
    first = Big(seen=[{"n": 1}, {"n": 1}], items=[Item(id=1), Item(id=1, size=2)])
    expected = first
    for update in updates:
        merged = {
            name: rules[name].merge(getattr(expected, name), [v]) for name, v in update.items()
        }
        expected = Big.model_validate(dict(expected) | merged | {"step": expected.step + 1})
    runner = aa.FlowRunner(aa.Executor(), checkpoints=MemoryCheckpointStore(), checkpoint_key=KEY)
    result = await runner.run(flow := looping(updates), first)
    assert result.state == expected == (await runner.status(flow, result.run_id)).state
    assert first.log == [] and len(first.items) == 2


@pytest.mark.parametrize("make", [lambda n: {"a": [n]}, lambda n: Pair([n]), lambda n: [n, {n}]])
def test_a_union_compares_few_items_that_cannot_be_hashed(make):
    class Counted(int):
        __hash__ = int.__hash__

        def __eq__(self, other):
            looks.append(other)
            return int(self) == int(other)

    looks.clear()
    assert len(Merge.union.merge([], [[make(Counted(n % 500)) for n in range(1000)]])) == 500
    assert len(looks) <= 1000


def test_a_union_follows_an_items_own_equality():
    class ById(Item):
        def __eq__(self, other):
            return self.id == other.id

    assert len(Merge.union.merge([ById(id=1)], [ById(id=1, size=2), ById(id=2)])) == 2
    assert json.dumps(Merge.union.merge([{"a": 1}], [{"a": 1.0}])) == '[{"a": 1}]'


class Capped(BaseModel):
    log: Annotated[list[int], Merge.append, Field(max_length=2)] = [1, 2]


class Summed(BaseModel):
    log: Annotated[list[int], Merge.append] = [1, 2]

    @model_validator(mode="after")
    def small(self):
        assert sum(self.log) < 6
        return self


class Compared(BaseModel):
    log: Annotated[list[int], Merge.append] = [1, 2]
    most: int = 2

    @field_validator("most")
    @classmethod
    def holds(cls, most, info):
        assert len(info.data["log"]) <= most
        return most


@pytest.mark.parametrize("model", [Capped, Summed, Compared])
def test_a_rule_about_a_whole_collection_still_sees_all_of_it(model):
    with pytest.raises(FlowError, match="invalid"):
        apply_updates(model(), [{"log": [3]}], merge_rules(model))


def test_a_bad_item_is_named_by_its_place_in_the_whole_list():
    with pytest.raises(FlowError, match=r"log\.2:"):
        apply_updates(Big(log=[1, 2]), [{"log": ["x"]}], merge_rules(Big))
