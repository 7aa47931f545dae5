import pytest

import agent_adapter as aa
from agent_adapter.hooks import PIIGuard


def redacted(text):
    registry = aa.Registry()
    registry.wrap(lambda: text, name="read", description="Read it.")
    executor = aa.Executor(registry, hooks=[PIIGuard(on="result", action="redact")])
    return executor.run_sync("read", {})


def wide(text):
    return "".join(chr(ord(character) + 0xFEE0) for character in text)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f"番号は{wide('4111-1111-1111-1111')}です", "番号は[card]です"),
        (f"電話は{wide('090-1234-5678')}です", "電話は[phone]です"),
        (f"宛先は{wide('ann@example.com')}です", "宛先は[email]です"),
        ("请发给ann@example.com和bo@example.cn谢谢", "请发给[email]和[email]谢谢"),
        ("用户@例子.公司", "[email]"),
        ("password = Summer(rain)9", "password = [secret]"),
        ('password = "config.is.mine"', 'password = "[secret]"'),
        ("card 2223003122003222", "card [card]"),
    ],
)
def test_the_data_goes_and_the_words_around_it_stay(text, shown):
    assert redacted(text) == shown


@pytest.mark.parametrize(
    "text",
    [
        'api_key = os.getenv("KEY")',
        "password = getpass.getpass()",
        "login(password=settings.PASSWORD)",
        " ".join(f"at 2025010112000{digit}" for digit in range(10)),
        "up by +98765432.10 USD",
    ],
)
def test_code_timestamps_and_amounts_stay(text):
    assert redacted(text) == text
