// One request: what was asked and why, and then its form or its outcome.

const STATES = {
  pending: ["pending", "waiting"],
  approved: ["approved", "approved, not run yet", "It runs when its caller comes back."],
  started: ["running", "started", "The call has started, and has no outcome yet."],
  ok: ["ok", "ran", "The call has run."],
  error: ["failed", "failed", "The call ran, and failed."],
  denied: ["denied", "denied"],
  expired: ["denied", "expired"],
};

function statePill({ state, edited, kind }) {
  if (kind === "question" && ["pending", "approved", "ok"].includes(state)) return state === "pending" ? pill("pending", "question") : pill("ok", "answered");
  return pill(STATES[state][0], (edited && state !== "denied" ? "edited, " : "") + STATES[state][1]);
}

const deciders = ({ decision, votes }) => (decision?.approved && votes.length ? votes.map((vote) => vote.decided_by).join(" and ") : decision?.decided_by);

function outcomeOf(request) {
  const { state, edited, decision, error, settled_by, question, grant, grant_error } = request;
  if (state === "expired") return "Nobody decided in time, so the call is denied.";
  if (!decision) return request.has_voted ? "Your approval is counted. The call waits for more." : !request.can_decide && "You may not decide this call.";
  const verb = question ? (decision.approved ? "Answered" : "Declined") : decision.approved ? `Approved${edited ? " with an edit" : ""}` : "Denied";
  const by = `${decision.grant_id ? "under a grant from" : "by"} ${deciders(request) || "someone"}`;
  return [
    decision.decided_at > 0 && [h("strong", {}, `${verb} ${by}`), ", ", moment(decision.decided_at), decision.reason ? `: “${decision.reason}” ` : ". "],
    state === "approved" && error ? `It has not run: ${error.message}` : !question && STATES[state][2],
    settled_by && ` That was recorded by ${settled_by}.`,
    grant && [" Your grant holds until ", moment(grant.expires_at), "."],
    grant_error && ` No grant was made: ${grant_error}.`,
  ];
}

const quorumOf = ({ approvers, votes }) => approvers.length > 0 && [
  h("h3", {}, "Who must approve"), h("p", {}, sentence(approvers.join(", and "))),
  h("ul", {}, votes.map((vote) => h("li", {}, `${vote.decided_by} approved, `, moment(vote.decided_at), vote.reason && `: “${vote.reason}”`)))];

function similarDecisions({ similar, approved, denied, examples }) {
  return similar > 0 && h("details", {}, h("summary", {}, `Similar calls: ${approved} approved, ${denied} denied`),
    h("ul", {}, examples.map((past) => h("li", {},
      `${past.approved ? "Approved" : "Denied"}${past.edited ? " with an edit" : ""} by ${past.decided_by || "someone"}, `,
      moment(past.decided_at), ` (${Math.round(past.similarity * 100)}% alike)`))));
}

function argumentsOf({ arguments_text, decision }) {
  const shown = (text) => h("pre", { tabindex: 0, "aria-label": "Arguments" }, text);
  if (!decision?.edited_text) return [h("h3", {}, "Arguments"), shown(arguments_text)];
  return [h("h3", {}, "Arguments, as edited"), shown(decision.edited_text), asAsked(arguments_text)];
}

/**
 * The card of one request. It never turns into another's, so a click can only mean this one.
 * `ask(path, body)` reaches the inbox's routes, and `update` takes the request as it now is.
 */
function requestCard(request, { ask, context = {}, runLink, onSent = () => {} }) {
  const path = `approvals/${encodeURIComponent(request.approval_id)}`;
  const [title, quorum, form, note] = [h("h2", { tabindex: -1 }), h("div"), h("div"), h("p.note", { role: "alert" })];
  const outcome = h("p", { role: "status", tabindex: -1 });
  let sendings = 0;

  async function send(route, body) {
    sendings++;
    try {
      update(await ask(`${path}/${route}`, body));
      outcome.focus();
    } catch (error) {
      await ask(path).then(update, () => {});
      throw error.kind === "approval-already-decided" ? new Error("Your decision was not stored, because another came first.") : error;
    } finally {
      sendings++;
      onSent();
    }
  }

  // Drawn again only when what it is about has changed, so that polling leaves typing alone.
  const showForm = whenChanged(() => {
    if (!request.can_decide) put(form, argumentsOf(request), request.can_settle && settlementForm(request, send, note));
    else put(form, request.question ? answerForm(request, send, note) : decisionForm(request, context.grants, send, note));
  });
  const showState = whenChanged(() => {
    put(title, h("span", {}, request.tool), statePill(request));
    put(quorum, quorumOf(request));
    put(outcome, outcomeOf(request)).className = `outcome ${STATES[request.state][0]}`;
  });

  function update(latest) {
    if (latest.revision > request.revision && !latest.has_voted) put(note, "Another approver has just edited this call. Read its arguments again.");
    request = latest;
    showForm([request.can_decide, request.can_settle, request.has_voted, request.revision, request.decision?.edited_text]);
    showState([request.state, request.can_decide, request.decision, request.votes]);
  }

  async function refresh() {
    const before = sendings, latest = await ask(path);
    if (before === sendings) update(latest); // or it would undo what a decision has just shown
  }

  update(request);
  const said = context.conversation ?? [];
  const element = h("section.card.approval", { "aria-label": `The call of ${request.tool}` }, title,
    h("p.faint", {}, `From ${request.requested_by || "an unnamed caller"}, `, moment(request.created_at),
      request.expires_at && request.state === "pending" && [" · expires ", moment(request.expires_at)],
      runLink && [" · ", h("a", { href: runLink(context) }, "Open the run")]),
    request.hint && [h("h3", {}, request.question ? "The question" : "Why it needs approval"), h("p.hint", {}, request.question?.text ?? sentence(request.hint))],
    said.length > 0 && [h("h3", {}, "Conversation"), said.map(({ role, text }) => h(`.said.${role}`, {}, h(".words", { title: role }, text)))],
    context.similar && similarDecisions(context.similar),
    quorum, form, outcome, note);
  return { element, update, refresh, focus: () => title.focus({ preventScroll: true }) };
}
