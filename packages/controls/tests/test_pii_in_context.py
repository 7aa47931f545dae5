import subprocess
import sys

import phonenumbers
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
        ("+44 20 7946 0958 12 times", "[phone] 12 times"),
        ("+44 (0)20 7946 0958", "[phone]"),
        ("+1 555 123 4567 or 555-123-4567", "[phone] or [phone]"),
        ("请联系13812345678或138 1234 5678谢谢", "请联系[phone]或[phone]谢谢"),
        ("携帯は09012345678です", "携帯は[phone]です"),
        ("Mobile: 98765 43210, phone_number=2125550199", "Mobile: [phone], phone_number=[phone]"),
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
        "up by +25000000, or +1 500 000 000",
        "总额13812345678元",
        "phone 2026-03-04 10:15:00, phone_id=2125550199, hotel 2125550199",
    ],
)
def test_code_timestamps_and_amounts_stay(text):
    assert redacted(text) == text


def test_each_countrys_number_is_found_as_it_is_written_from_abroad():
    guard, forms = PIIGuard(kinds=["phone"]), phonenumbers.PhoneNumberFormat
    for region in phonenumbers.SUPPORTED_REGIONS:
        for form in (forms.INTERNATIONAL, forms.E164):
            written = phonenumbers.format_number(phonenumbers.example_number(region), form)
            if sum(map(str.isdigit, written)) >= 8:
                verdict = guard.screen("result", [f"ring {written}."])
                assert verdict.replacement == ["ring [phone]."], written


def test_a_long_run_of_digits_is_put_to_the_library_a_few_times_and_in_short_pieces(monkeypatch):
    asked, parse = [], phonenumbers.parse
    monkeypatch.setattr(phonenumbers, "parse", lambda text: asked.append(text) or parse(text))
    PIIGuard().screen("result", [("+1" + " 1" * 500 + " ") * 10])
    assert 0 < len(asked) <= 40 and max(map(len, asked)) <= 16


def test_the_libraries_load_only_when_a_text_needs_them():
    program = (
        "import sys; from agent_adapter.hooks import PIIGuard;"
        "PIIGuard().screen('args', ['order 7']); print({'phonenumbers', 'stdnum'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Call me.+44 20 7946 0958", "Call me.[phone]"),
        ("Tel.415-555-2671", "Tel.[phone]"),
        ("+1 (415) 555-2671x12", "[phone]x12"),
        ("415\u2011555\u20112671 or 415\u2013555\u20132671", "[phone] or [phone]"),
        ('{"phone": "14155552671"}', '{"phone": "[phone]"}'),
        (r'"paid by\n4111111111111111\n415-555-2671"', r'"paid by\n[card]\n[phone]"'),
        ("v1.415.555.2671 in 2020\u20132021, 415-555-2671xyz", None),
    ],
)
def test_numbers_are_found_as_people_and_programs_write_them(text, shown):
    assert redacted(text) == (shown or text)
