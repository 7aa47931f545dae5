/** Direction marks and other invisible characters could make an argument look like another. */
const revealed = (value) => JSON.stringify(value, null, 2).replace(/[\p{Cf}\u007f-\u009f\u2028\u2029]/gu,
  (char) => char.split("").map((unit) => `\\u${unit.charCodeAt().toString(16).padStart(4, "0")}`).join(""));

function similarDecisions({ similar, approved, denied, examples }) {
  if (!similar) return h("p.faint", {}, "No similar call has been decided.");
  return h("details", {}, h("summary", {}, `Similar calls: ${approved} approved, ${denied} denied`),
    h("ul", {}, examples.map((past) => h("li", {},
      `${past.approved ? "Approved" : "Denied"}${past.edited ? " with an edit" : ""} by ${past.decided_by || "someone"}, `,
      moment(past.decided_at), ` (${Math.round(past.similarity * 100)}% alike)`))));
}

function approvalCard(request, decide) {
  const original = revealed(request.arguments);
  const note = h("p.note", { role: "alert" });
  const view = h("pre", { tabindex: 0 }, original);
  const editor = h("textarea.code", { hidden: true, "aria-label": "Arguments", spellcheck: "false", rows: Math.min(original.split("\n").length + 1, 20) }, original);
  const reason = h("input", { placeholder: "Reason (optional)", "aria-label": "Reason" });

  function edits() {
    if (editor.hidden || editor.value === original) return null;
    let value;
    try {
      value = JSON.parse(editor.value);
    } catch (error) {
      throw new Error(`The arguments are not valid JSON: ${error.message}`);
    }
    if (value?.constructor !== Object) throw new Error("The arguments must be a JSON object.");
    JSON.stringify(value, (name, item) => {
      if (Number.isInteger(item) && !Number.isSafeInteger(item)) throw new Error(`A browser would round ${name}: edit this call with the command line.`);
      return item;
    });
    return value;
  }

  const answer = (approved) => attempt(note, () => decide({ approved, reason: reason.value, edited_args: approved ? edits() : null }));
  const edit = h("button", { onclick: () => {
    [view.hidden, editor.hidden] = [editor.hidden, view.hidden];
    put(edit, editor.hidden ? "Edit" : "Undo edit");
    editor.value = original;
    editor.focus();
  } }, "Edit");
  return h("section.card.approval", { "aria-label": `Approve ${request.tool}` },
    h("h2", {}, h("span.clip", {}, request.tool), pill("pending", "needs approval")),
    h("p.faint", {}, request.caller && `${request.caller} · `, moment(request.created_at), " · ", h("a", { href: `#/runs/${request.run}` }, "Open the run")),
    request.hint && h("p.hint", {}, sentence(request.hint)),
    view, editor, request.similar && similarDecisions(request.similar),
    h(".actions", {}, reason, edit, h("button.danger", { onclick: answer(false) }, "Deny"), h("button.primary", { onclick: answer(true) }, "Approve")),
    note);
}

const callColumn = { title: "Call", kind: "main", show: (request) => [
  h("a.cover", { href: `#/runs/${request.run}` }, request.tool), h(".faint.clip", {}, JSON.stringify(request.arguments))] };
const DECIDED_COLUMNS = [
  callColumn,
  { title: "Decision", show: (r) => (r.approved ? pill("ok", `${r.edited ? "edited" : "approved"}${r.ran ? ", ran" : ""}`) : pill("denied")) },
  { title: "By", kind: "wide", show: (r) => r.decided_by },
  { title: "When", kind: "number.wide", show: (r) => moment(r.decided_at) },
];

function approvalsPage(main) {
  const [cards, rest] = [h(".stack"), h("div")];
  put(main, h(".narrow", {}, h(".bar", {}, h("h1", {}, "Approvals")), cards, rest));
  if (!DATA.approvals) {
    put(rest, empty("No approval store", "Name the store that your executor parks its calls in.", "agent-adapter ui --state state.db"));
    return null;
  }
  const showRest = whenChanged((inbox) => put(rest,
    !inbox.waiting && empty("Nothing is waiting", "A call appears here when it needs approval."),
    inbox.in_doubt.length > 0 && [h("h2.section", {}, "Started, with no outcome yet"),
      h("p.faint", {}, "If one is no longer running, check its effect and record it with: agent-adapter approvals settle ID"),
      h(".card", {}, table([callColumn, { title: "Id", kind: "main", show: (r) => h("code", {}, r.approval_id) }], inbox.in_doubt))],
    inbox.decided.length > 0 && [h("h2.section", {}, "Decided"), h(".card", {}, table(DECIDED_COLUMNS, inbox.decided))]));

  async function refresh() {
    const { pending, ...others } = await api("approvals");
    keyed(cards, pending, (request) => request.approval_id, (request) => approvalCard(request, async (answer) => {
      await api(`approvals/${encodeURIComponent(request.approval_id)}`, answer);
      await refresh();
    }));
    showRest({ ...others, waiting: pending.length });
  }

  return refresh;
}
