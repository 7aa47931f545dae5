import httpx
from fastapi import FastAPI
from playwright.sync_api import expect

from agent_adapter.server import APPROVER_SCOPE, Principal

LONG = 2**53 + 1


def park(url, headers, **arguments):
    response = httpx.post(f"{url}/tools/pay/call", json={"arguments": arguments}, headers=headers)
    return response.json()["approval_id"]


def test_an_approver_signs_in_and_edits_approves_and_denies(shop, live, page):
    url, ann = live(shop.app(prefix="/v1")) + "/v1", {"Authorization": "Bearer ann"}
    park(url, ann, amount=LONG, to="<b>x</b>\u202e", api_key="hunter2")
    denied, taken = park(url, ann, amount=2), park(url, ann, amount=3)
    page.goto(f"{url}/review")
    for token, notice in (("wrong", "That token was refused."), ("rita", "3 waiting")):
        page.get_by_label("Access token").fill(token)
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("status")).to_have_text(notice)

    first, second, third = page.locator("article").all()
    editor = first.get_by_label("Arguments")
    shown = editor.input_value()
    assert str(LONG) in shown
    assert r"<b>x</b>\u202e" in shown
    assert "hunter2" not in shown + page.content()
    for text, outcome in (
        ("{", "not valid JSON"),
        ('{"amount": "lots"}', "invalid arguments"),
        (shown.replace(r"<b>x</b>\u202e", "bob"), "The call has run"),
    ):
        editor.fill(text)
        first.get_by_role("button", name="Approve as edited").click()
        expect(first.get_by_role("alert")).to_contain_text(outcome)

    second.get_by_label("Reason").fill("too much")
    second.get_by_role("button", name="Deny").click()
    expect(second.get_by_role("alert")).to_have_text("Denied.")
    decision = httpx.get(f"{url}/approvals/{denied}", headers=ann).json()["decision"]
    assert (decision["reason"], decision["decided_by"]) == ("too much", "rita")

    rita = {"Authorization": "Bearer rita"}
    httpx.post(f"{url}/approvals/{taken}/decision", json={"approved": False}, headers=rita)
    expect(third.get_by_role("alert")).to_contain_text("Someone else", timeout=20_000)
    assert shop.effects == [("pay", LONG, "bob", "hunter2")]


def test_the_page_works_behind_the_cookie_of_a_fastapi_app(shop, live, page):
    async def authenticate(request):
        user = request.headers.get("cookie", "").removeprefix("user=")
        return Principal(user, frozenset([APPROVER_SCOPE] * (user == "rita"))) if user else None

    host = FastAPI()
    host.mount("/agent", shop.app(authenticate=authenticate))
    url = live(host)
    park(f"{url}/agent", {"cookie": "user=<i>ann</i>"}, amount=7)
    page.context.add_cookies([{"name": "user", "value": "rita", "url": url}])
    page.goto(f"{url}/agent/review")
    expect(page.locator("article")).to_contain_text("From <i>ann</i>")
    expect(page.get_by_label("Access token")).to_be_hidden()
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("alert")).to_contain_text("The call has run")
    assert shop.effects == [("pay", 7, "shop", "")]
