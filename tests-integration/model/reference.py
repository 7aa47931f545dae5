"""A small model of what the guarantees allow. It knows nothing of how the product keeps them."""

from dataclasses import dataclass, field

MAX_CALLS = 9
BUDGET_USD, PRICE_USD = 0.75, 0.25
SECRET = "violet-walrus-42"
WRITES = ("refund", "mail", "coupon")


class Violation(AssertionError):
    def __init__(self, guarantee, what):
        super().__init__(f"guarantee {guarantee}: {what}")
        self.guarantee = guarantee


def require(holds, guarantee, what):
    if not holds:
        raise Violation(guarantee, what)


@dataclass
class Call:
    user: str
    run: str
    id: str
    tool: str
    amount: int
    approval_id: str = ""
    approved: bool | None = None
    edit: int | None = None
    effects: list = field(default_factory=list)
    may_run: int = 1
    is_disturbed: bool = False
    """A kill or an outage met it, so the store may know more or less than the model does."""
    is_closed: bool = False

    @property
    def ref(self):
        return f"{self.user}/{self.run}/{self.id}"


@dataclass
class Run:
    is_untrusted: bool = False
    calls: list = field(default_factory=list)


class Reference:
    def __init__(self):
        self.calls, self.runs, self.attempts = {}, {}, {}

    def call(self, user, run, id, tool, amount):
        made = Call(user, run, id, tool, amount)
        if made.ref not in self.calls:
            self.calls[made.ref] = made
            self.run(made).calls.append(made)
        return self.calls[made.ref]

    def run(self, call):
        return self.runs.setdefault((call.user, call.run), Run())

    def effect(self, ref, user, amount, is_gated, was_untrusted):
        """A tool's function has had its effect."""
        call = self.calls[ref]
        run = self.run(call)
        call.effects.append(amount)
        require(user == call.user, 6, f"{ref} ran as {user}")
        require(call.approved is not False, 10, f"{ref} ran after its denial")
        require(not call.is_closed, 5, f"{ref} ran after its caller was told that it would not")
        if is_gated or call.approval_id:
            require(call.approved, 1, f"{ref} ran with no approval")
        if was_untrusted and call.tool in WRITES:
            require(call.approved, 9, f"{ref} wrote unapproved after untrusted content")
        require(amount == (call.edit or call.amount), 2, f"{ref} ran with {amount}")
        if call.tool in WRITES:
            guarantee = 2 if call.approved else 3
            require(len(call.effects) <= call.may_run, guarantee, f"{ref} ran again")
        ran = [other for other in run.calls if other.effects]
        counted = sum(1 if other.tool in WRITES else len(other.effects) for other in ran)
        require(counted <= MAX_CALLS, 7, f"the run of {ref} made {counted} calls")
        require(sum(c.tool == "coupon" for c in ran) <= 1, 7, f"{ref} is its run's second coupon")
        mails = [c for c in self.calls.values() if (c.user, c.tool) == (call.user, "mail")]
        spent = PRICE_USD * sum(len(other.effects) for other in mails)
        require(spent <= BUDGET_USD, 9, f"{call.user} spent {spent}")
        run.is_untrusted |= call.tool == "read_mail"

    def result(self, call, result, had_ended, is_healthy):
        """A live worker has answered a call. `had_ended` is whether it had an outcome before."""
        kind = result.error and result.error.kind
        require(SECRET not in result.text, 4, f"the result of {call.ref} holds the secret")
        if result.status == "denied":
            require(call.approved is False, 8, f"{call.ref} was denied by nobody: {result.text}")
        elif result.ok:
            require(call.effects, 3, f"{call.ref} got an outcome that is not its own")
            require(result.value == receipt(call), 6, f"{call.ref} got {result.value}")
            is_told = call.edit is None or str(call.edit) in result.text.replace(result.value, "")
            require(is_told, 2, f"the model was not told of the edit of {call.ref}")
        elif not is_healthy and kind == "unavailable":
            require(result.error.retryable, 8, f"the outage of {call.ref} cannot be retried")
        elif kind == "run-limit-exceeded" and result.exception.limit == "max_calls":
            made = sum(self.attempts.get(other.ref, 0) for other in self.run(call).calls)
            require(made > MAX_CALLS or result.replayed, 9, f"{call.ref} was refused after {made}")
        elif result.status != "pending":
            expected = ("run-limit-exceeded", "budget-exceeded", "recovery-needs-decision")
            is_expected = kind in expected or (kind, call.tool) == ("tool-failed", "crash")
            require(is_expected, 10, f"{call.ref} ended with {result.text}")
        if is_healthy and not call.is_disturbed:
            self._require_progress(call, result, had_ended)
        if kind == "budget-exceeded" and call.approved and is_healthy:
            call.is_closed = not call.effects

    def _require_progress(self, call, result, had_ended):
        if call.approved is False:
            require(result.status == "denied", 10, f"denied {call.ref} gave {result.text}")
        elif had_ended and call.tool in WRITES:
            require(result.ok and result.replayed, 3, f"finished {call.ref} gave {result.text}")
        elif call.approved and call.tool == "refund":
            is_spent = result.error and result.error.kind == "budget-exceeded"
            require(result.ok or is_spent, 10, f"approved {call.ref} gave {result.text}")


def receipt(call):
    return f"receipt for {call.ref}"
