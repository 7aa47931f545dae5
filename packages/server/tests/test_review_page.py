import asyncio
import re
from decimal import Decimal

import httpx
import pytest
from fastapi import FastAPI
from playwright.sync_api import expect
from pydantic import BaseModel

import agent_adapter as aa
from agent_adapter.errors import GuardrailBlocked, ToolError
from agent_adapter.server import APPROVER_SCOPE, Principal, bearer_auth
from agent_adapter.testing import Call, ScriptedModel

LONG = 2**53 + 1
expect.set_options(timeout=30_000)


class Review:
    """The page at `/review`, and the API beside it. Each person's token is their name."""

    def __init__(self, url, page):
        self.url, self.page = url, page
        self.rows, self.card = page.locator(".requests a"), page.locator(".approval")
        self.outcome, self.alert = self.card.get_by_role("status"), self.card.get_by_role("alert")
        self.client = httpx.Client(base_url=url, verify=False)

    def post(self, who, path, **body):
        return self.client.post(path, json=body, headers={"Authorization": f"Bearer {who}"}).json()

    def park(self, tool="pay", **arguments):
        return self.post("ann", f"/tools/{tool}/call", arguments=arguments)["approval_id"]

    def sign_in(self, token="rita"):
        self.page.goto(f"{self.url}/review")
        self.page.get_by_label("Access token").fill(token)
        self.page.keyboard.press("Enter")

    def press(self, name):
        self.page.get_by_role("button", name=re.compile(rf"^{name}( \d+)?$")).click()

    def approve_as(self, text):
        if not (editor := self.page.get_by_label("Edited arguments")).is_visible():
            self.press("Edit")
        editor.fill(text)
        self.press("Approve as edited")

    def shown(self):
        return self.card.get_by_label("Arguments", exact=True).text_content()


@pytest.fixture
def review(shop, live, page):
    opened = []

    def start(**options):
        opened.append(Review(live(shop.app(prefix="/v1", **options)) + "/v1", page))
        return opened[-1]

    yield start
    for each in opened:
        each.client.close()


def test_a_reviewer_signs_in_decides_only_what_they_see_and_signs_out(shop, review, page):
    desk = review()
    ids = [desk.park(amount=amount) for amount in (1, 2, 3)]
    desk.sign_in("wrong")
    expect(page.get_by_text("That token was refused.")).to_be_visible()
    desk.sign_in()
    approve = page.get_by_role("button", name="Approve")
    approve.dblclick(delay=100)
    expect(desk.outcome).to_contain_text("The call has run")
    expect(desk.rows).to_have_count(2)
    expect(approve).to_have_count(0)

    # A click that comes as the next call appears was not meant for it.
    page.evaluate("""new MutationObserver(() => document.querySelector("button.primary")?.click())
        .observe(document.querySelector(".opened"), { childList: true })""")
    page.get_by_role("link", name="Next waiting call").click()
    desk.card.get_by_label("Reason").fill("too much")
    desk.press("Deny")
    expect(desk.outcome).to_contain_text(re.compile("Denied by rita.*too much"))
    assert shop.effects == [("pay", 1, "shop", "")]

    page.reload()
    expect(desk.rows).to_have_attribute("href", f"#/approvals/{ids[2]}")
    desk.press("Sign out")
    assert "amount" not in page.locator("body").inner_text()
    page.reload()
    expect(page.get_by_label("Access token")).to_be_visible()


class Login(BaseModel):
    user: str
    password: str


def test_what_is_shown_is_exactly_what_runs(shop, review, page):
    @shop.registry.tool(confirm=True)
    def wire(account: int, sum: Decimal, rate: float, memo: str, logins: list[Login]) -> None:
        """Wire money."""
        shop.effects.append((account, sum, rate, memo, [tuple(dict(x).values()) for x in logins]))

    desk, digits = review(), "1234567890.12345678901234567891"
    memo = "<b>x</b>\u202e\u3164" + "word " * 4000 + "the end"
    logins = [{"user": user, "password": f"hunter-{user}"} for user in ("al", "bo")]
    desk.park("wire", account=LONG, sum=digits, rate=0.5, memo=memo, logins=logins)
    desk.sign_in()
    shown = desk.shown()
    assert all(part in shown for part in (str(LONG), digits, r"<b>x</b>\u202e\u3164", "the end"))
    assert "hunter" not in page.content()
    is_cut = "e => e.scrollHeight > e.clientHeight || e.scrollWidth > e.clientWidth"
    assert not desk.card.get_by_label("Arguments", exact=True).evaluate(is_cut)

    for old, new, refusal in (
        ("0.5", "{", "not valid JSON"),
        ("0.5", '"lots"', "invalid arguments"),
        ("0.5", digits, "rate: it would be rounded"),
        ("0.5", '0.5, "rate": 9', "given twice"),
    ):
        desk.approve_as(shown.replace(old, new))
        expect(desk.alert).to_contain_text(re.compile(refusal, re.I))
    assert not page.get_by_label("Edited arguments").evaluate(is_cut)
    swapped = shown.replace('"al"', "@").replace('"bo"', '"al"').replace("@", '"bo"')
    desk.approve_as(swapped.replace(f'"{digits}"', f"{digits}7").replace(str(LONG), str(LONG + 2)))
    expect(desk.outcome).to_contain_text("The call has run")
    kept = [("bo", "hunter-bo"), ("al", "hunter-al")]
    assert shop.effects == [(LONG + 2, Decimal(f"{digits}7"), 0.5, memo, kept)]
    assert f"{digits}7" in desk.shown()


def test_a_refused_edit_stays_open_and_the_loser_of_a_race_is_told_who_won(shop, review, page):
    class SmallSums(aa.Hook):
        def before_tool(self, inv):
            if inv.call.arguments["amount"] > 100:
                raise GuardrailBlocked("sums over 100 are blocked")

    executor = shop.executor(hooks=[SmallSums()])
    desk = review(executor=executor)
    approval_id = desk.park(amount=5)
    desk.sign_in()
    desk.approve_as('{"amount": 500}')
    expect(desk.alert).to_contain_text("over 100 are blocked")

    def come_first(route):
        executor.decide_sync(
            approval_id, aa.Decision(approved=False, reason="fraud"), decided_by="bo"
        )
        route.continue_()

    page.route("**/decision", come_first)
    desk.approve_as('{"amount": 50}')
    expect(desk.alert).to_contain_text("Your decision was not stored")
    expect(desk.outcome).to_contain_text(re.compile("Denied by bo, .*fraud"))
    late = desk.post("rita", f"/approvals/{approval_id}/decision", approved=True)
    assert late["detail"].startswith("bo denied this call first") and shop.effects == []


def test_sixty_calls_are_a_short_page_with_search_filters_and_a_whole_history(shop, review, page):
    @shop.registry.tool(confirm=True)
    def ship(amount: int) -> None:
        """Fail."""
        raise ToolError("out of stock")

    desk = review()
    failing, ids = (
        desk.park("ship", amount=0),
        [desk.park(amount=n, to=f"p{n}.") for n in range(59)],
    )
    desk.sign_in()
    expect(desk.rows).to_have_count(25)
    assert page.evaluate("document.documentElement.scrollHeight") <= 720
    for turn, first in (("Next", "p24."), ("Next", "p49."), ("Previous", "p24.")):
        desk.press(turn)
        expect(desk.rows.first).to_contain_text(first)
    page.get_by_label("Search calls").fill("P57. ann")
    expect(desk.rows).to_have_text([re.compile("p57")])
    page.get_by_label("Search calls").fill("")
    page.get_by_label("Tool", exact=True).select_option("ship")
    expect(desk.rows).to_have_text([re.compile("ship")])
    page.get_by_label("Tool", exact=True).select_option("")

    for approval_id in (failing, *ids[:29]):
        desk.post("rita", f"/approvals/{approval_id}/decision", approved=True)
    desk.post("rita", f"/approvals/{ids[29]}/decision", approved=True, edited_args={"amount": 777})
    desk.press("History")
    expect(desk.rows.first).to_contain_text('edited, ran"amount": 777')
    desk.press("Next")
    expect(desk.rows).to_have_count(6)
    page.get_by_label("Outcome").select_option("error")
    expect(desk.rows).to_have_text([re.compile("ship.*failed")])
    desk.rows.click()
    expect(desk.outcome).to_contain_text("The call ran, and failed.")


def test_a_phone_and_a_keyboard_show_the_conversation_and_decide(shop, review, page):
    class Explain(aa.Hook):
        def before_tool(self, inv):
            inv.require_approval("it is a <new> payee")

    executor = shop.executor(hooks=[Explain()])
    desk = review(executor=executor)
    desk.park(amount=1)
    model = ScriptedModel([Call("pay", {"amount": 2, "to": "x" * 300})])
    said = [
        aa.Message(role="system", content="Be brief."),
        aa.Message(role="user", content="<i>Pay"),
    ]
    (request,) = aa.run_sync(
        aa.run_tool_loop(model, shop.registry, said, executor=executor)
    ).pending
    page.set_viewport_size({"width": 360, "height": 640})
    desk.sign_in()
    expect(desk.rows).to_have_count(2)
    for key in ("j", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(desk.card).to_contain_text(re.compile("a <new> payee.*Conversation<i>PayArguments"))
    expect(desk.rows.first).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    approve = page.get_by_role("button", name="Approve")
    expect(approve).to_be_enabled()
    for _ in range(6):
        page.keyboard.press("Tab")
    expect(approve).to_be_focused()
    page.keyboard.press("Enter")
    expect(desk.outcome).to_be_focused()
    expect(desk.outcome).to_contain_text("It runs when its caller comes back")
    page.keyboard.press("Escape")
    expect(desk.rows).to_have_count(1)
    assert shop.effects == [] and executor.resume_sync(request.approval_id).value == "paid 2"


def test_a_call_in_doubt_is_settled_and_a_question_is_answered(shop, review, page):
    class Seat(BaseModel):
        row: int
        window: bool

    @shop.registry.tool(effects="write", timeout=0.01)
    async def charge() -> None:
        """Never end."""
        await asyncio.Future()

    @shop.registry.tool(asks=True)
    async def book(ctx: aa.ToolContext) -> str:
        """Book a seat."""
        return str(await ctx.ask("Which <b>seat</b>?", Seat))

    executor, call = shop.executor(), aa.ToolCall(name="charge", id="c")
    executor.run_call_sync(call, executor.context("r"))
    desk = review(executor=executor)
    question = desk.park("book")
    desk.sign_in()
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    desk.press("In doubt")
    desk.rows.click()
    page.get_by_label("It worked").check()
    page.get_by_label("The result that its caller gets").fill("charged")
    desk.press("Settle")
    expect(desk.outcome).to_contain_text("recorded by rita")
    assert executor.run_call_sync(call, executor.context("r")).value == "charged"

    desk.press("Sign out")
    desk.sign_in("ann")
    expect(desk.card).to_contain_text("Which <b>seat</b>?")
    page.get_by_label("Row").fill("7")
    desk.press("Answer")
    expect(desk.alert).to_contain_text("window")
    page.get_by_label("Window").select_option("Yes")
    desk.press("Answer")
    expect(desk.outcome).to_contain_text("Answered by ann")
    assert desk.post("ann", f"/approvals/{question}/resume")["result"] == "row=7 window=True"


def test_two_people_approve_and_the_second_sees_the_firsts_edit(shop, review, page):
    @shop.registry.tool(confirm=True, approvers={"groups": ["finance"], "count": 2})
    def refund(amount: int) -> None:
        """Refund."""
        shop.effects.append(amount)

    groups = {"ann": [], "fay": ["finance"], "gus": ["finance"]}
    people = {
        n: Principal(n, frozenset({APPROVER_SCOPE}), {"groups": g}) for n, g in groups.items()
    }
    desk = review(authenticate=bearer_auth(people))
    path = f"/approvals/{desk.park('refund', amount=10)}/decision"
    desk.sign_in("fay")
    expect(desk.card).to_contain_text("2 people from the group finance")

    def edit_first(route):
        desk.post("gus", path, approved=True, edited_args={"amount": 900})
        route.continue_()

    page.route("**/decision", edit_first, times=1)
    desk.press("Approve")
    expect(desk.alert).to_contain_text("edited the call since it was shown")
    assert "900" in desk.shown() and shop.effects == []
    desk.approve_as('{"amount": 90}')
    expect(desk.outcome).to_contain_text("Your approval is counted")
    assert desk.post("ann", path, approved=True)["kind"] == "approval-forbidden"
    desk.post("gus", path, approved=True)
    expect(desk.outcome).to_contain_text("Approved with an edit by fay and gus")
    assert shop.effects == [90]


def test_an_approval_covers_lower_sums_until_its_grant_is_revoked(shop, review, page):
    desk = review()
    desk.park(amount=10)
    desk.sign_in()
    page.get_by_label("The approval covers").select_option("like")
    page.get_by_label("amount").select_option("up_to")
    desk.press("Approve")
    expect(desk.outcome).to_contain_text("Your grant holds until")

    def pay(amount):
        return desk.post("ann", "/tools/pay/call", arguments={"amount": amount})["status"]

    assert (pay(9), pay(11)) == ("ok", "pending")
    desk.press("Grants")
    expect(page.locator(".grant")).to_contain_text("amount up to 10")
    desk.press("Revoke")
    expect(page.get_by_text("No grant is in force")).to_be_visible()
    assert pay(9) == "pending"


def test_the_page_works_behind_the_cookie_of_a_fastapi_app(shop, live, page):
    async def authenticate(request):
        user = request.headers.get("cookie", "").removeprefix("user=")
        return Principal(user, frozenset([APPROVER_SCOPE] * (user == "rita"))) if user else None

    host = FastAPI()
    host.get("/bye")(lambda: "signed out")
    host.mount("/agent", shop.app(authenticate=authenticate, sign_out_url="/bye"))
    url, call = live(host), {"arguments": {"amount": 7}}
    httpx.post(f"{url}/agent/tools/pay/call", json=call, headers={"cookie": "user=<i>ann</i>"})
    page.context.add_cookies([{"name": "user", "value": "rita", "url": url}])
    page.goto(f"{url}/agent/review")
    expect(page.locator(".approval")).to_contain_text("From <i>ann</i>")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("status")).to_contain_text("The call has run")
    assert shop.effects == [("pay", 7, "shop", "")]
    page.get_by_role("button", name="Sign out").click()
    expect(page).to_have_url(f"{url}/bye")
