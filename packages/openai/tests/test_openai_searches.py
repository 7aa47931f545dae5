import pytest

import agent_adapter as aa
from agent_adapter.models import finalise_output
from agent_adapter.models.openai import parse_chat_completion


@pytest.mark.parametrize(
    ("fields", "marks"),
    [
        ({"citations": ["https://example.com"]}, ("web_search",)),
        ({"search_results": [{"url": "https://example.com"}]}, ("web_search",)),
        ({"vertex_ai_url_context_metadata": [{"urlMetadata": [{}]}]}, ("url_context",)),
        ({"citations": [], "vertex_ai_grounding_metadata": [{}]}, ()),
    ],
)
def test_pages_that_are_listed_beside_the_choices_are_untrusted(fields, marks):
    body = {"choices": [{"message": {"content": "Found."}, "finish_reason": "stop"}], **fields}
    reply = finalise_output(aa.LLMRequest(messages=()), parse_chat_completion(body))
    assert reply.message.untrusted == marks
