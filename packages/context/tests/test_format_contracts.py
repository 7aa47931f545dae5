from agent_adapter.testing.formats import FormatContract


class TestOwnMessages(FormatContract):
    format = "messages"


class TestChat(FormatContract):
    format = "openai"


class TestResponses(FormatContract):
    format = "openai_responses"


class TestAnthropic(FormatContract):
    format = "anthropic"


class TestGemini(FormatContract):
    format = "gemini"
