import pytest

import agent_adapter as aa
from agent_adapter import errors
from agent_adapter.runtime import use_context
from agent_adapter.testing import Failure, Reply, ScriptedModel
from agent_adapter.tracing import EventLog


def chain(first_step, second_step="Spare here", **options):
    models = [
        ScriptedModel([first_step], model="main"),
        ScriptedModel([second_step], model="spare"),
    ]
    return aa.FallbackModel(models, **options)


@pytest.mark.parametrize(
    ("status", "kind"),
    [(429, "model-rate-limited"), (503, "model-unavailable"), (408, "model-timeout")],
)
async def test_the_next_model_answers_after_an_outage(ask, status, kind):
    log = EventLog()
    reply = await chain(Failure(status), sink=log).generate(ask)
    assert (reply.model, reply.text) == ("spare", "Spare here")
    (event,) = log.of_type("llm.fallback")
    assert event.data == {"from_model": "main", "to_model": "spare", "error_kind": kind}


async def test_the_event_goes_to_the_current_contexts_sink(ask):
    log = EventLog()
    with use_context(aa.ToolContext(run_id="r1", sink=log)):
        await chain(Failure(500)).generate(ask)
    assert [(event.type, event.run_id) for event in log] == [("llm.fallback", "r1")]


async def test_a_bad_request_falls_back_only_when_asked_to(ask):
    with pytest.raises(errors.ModelBadRequest):
        await chain(Failure(400)).generate(ask)
    assert (await chain(Failure(400), fall_on=(errors.ModelError,)).generate(ask)).model == "spare"


async def test_the_last_models_error_is_raised(ask):
    with pytest.raises(errors.ModelRateLimited, match="spare"):
        await chain(Failure(500), Failure(429)).generate(ask)
    with pytest.raises(errors.ModelRateLimited, match="spare"):
        await anext(chain(Failure(500), Failure(429)).stream(ask))


async def test_a_requests_own_model_name_is_not_sent_to_the_next_provider(ask):
    reply = await chain(Failure(500)).generate(ask.model_copy(update={"model": "main-large"}))
    assert reply.model == "spare"


async def test_a_stream_falls_back_only_before_its_first_event(ask):
    events = [event async for event in chain(Reply("Hello", cut_after=0)).stream(ask)]
    assert events[-1].response.model == "spare"
    model = chain(Reply("Hello", cut_after=1))
    with pytest.raises(errors.ModelUnavailable):
        [event async for event in model.stream(ask)]
    assert model.models[1].requests == []


@pytest.mark.parametrize(
    ("models", "options"),
    [([], {}), ([print], {}), ([ScriptedModel([])], {"fall_on": (KeyError,)})],
)
def test_a_bad_setup_is_refused_at_once(models, options):
    with pytest.raises(errors.ConfigError):
        aa.FallbackModel(models, **options)
