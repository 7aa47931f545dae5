const PAGE_ROWS = 25;
const VIEWS = {
  pending: { title: "Waiting", order: "oldest", none: ["Nothing is waiting", "A call appears here when it needs approval."] },
  in_doubt: { title: "In doubt", order: "oldest", none: ["No call is in doubt", "A call is here while it has started and has no outcome."] },
  decided: { title: "History", order: "newest", none: ["Nothing has been decided", "Decided calls appear here, with what became of them."] },
  grants: { title: "Grants" },
};
const linkTo = (id) => `#/approvals/${encodeURIComponent(id)}`;

function requestRow(request) {
  const by = deciders(request);
  return h("li", {}, h("a", { href: linkTo(request.approval_id) },
    h("span.clip", {}, h("strong", {}, request.tool), h("span.faint", {}, ` ${request.requested_by}`, by && ` · by ${by}`)),
    request.state !== "pending" || request.kind === "question" ? statePill(request) : h("span.faint", {}, request.votes.length > 0 && `${request.votes.length} approved so far`),
    h("code.faint.clip", {}, request.summary),
    h("span.faint", {}, moment(request.created_at))));
}

function grantsList(ask) {
  const [rows, note] = [h(".card"), h("p.note", { role: "alert" })];
  const none = empty("No grant is in force", "When you approve a call, you can let the approval cover later calls too.");
  const revoke = (grant) => attempt(note, () => ask(`grants/${encodeURIComponent(grant.id)}/revoke`, {}).then(refresh));
  const row = (grant) => h(".grant", {},
    h("div", {}, h("strong", {}, grant.tool), ` for ${grant.caller || "unnamed callers"}`, h(".code", {}, grant.terms), h(".faint", {}, `From ${grant.granted_by}, until `, moment(grant.expires_at))),
    h("button.danger", { onclick: revoke(grant) }, "Revoke"));

  async function refresh() {
    const { grants } = await ask("grants");
    keyed(rows, grants, (grant) => grant.id, row);
    [rows.hidden, none.hidden] = [!grants.length, grants.length > 0];
  }

  return { element: h(".grants", {}, note, rows, none), refresh };
}

/** A filter whose choices are the values that the list has shown so far. */
function filterBy(label, onchange) {
  const element = h("select", { "aria-label": label, onchange }, h("option", { value: "" }, `Any ${label.toLowerCase()}`));
  const known = new Set([""]);
  function offer(value, text = value) {
    if (!known.has(value) && known.size < 200) element.append(h("option", { value }, text));
    known.add(value);
  }
  return { element, offer };
}

/**
 * The list, and beside it the request that is open. `ask(path, body)` reaches the inbox's routes.
 * Returns `refresh`, which keeps both current, and `open(id)`, for a change of address.
 */
function inboxPage(main, { ask, runLink }) {
  let view = "pending", cursors = [], page = { approvals: [] }, asked = 0, openId, card, typing, listDue = 0, isUntouched = true;
  const [rows, none, opened] = [h("ul.requests", { "aria-label": "Calls" }), h("div"), h(".opened")];
  const [place, doubts, list] = [h("span.faint", { "aria-live": "polite" }), h("span.badge", { hidden: true }), h(".card", { hidden: true }, rows)];
  const onward = h("a.button", { hidden: true }, "Next waiting call");
  const reload = () => showList().catch(() => {}); // the next refresh tells of a failure
  const turn = async (wanted) => {
    [cursors, isUntouched] = [wanted, false];
    previous.disabled = next.disabled = true;
    put(place, "Loading…");
    await reload();
    rows.scrollTop = 0;
  };
  const restart = () => turn([]);
  const search = h("input", { type: "search", maxlength: 200, placeholder: "Search arguments, reasons and names", "aria-label": "Search calls",
    oninput: () => { clearTimeout(typing); typing = setTimeout(restart, 200); } });
  const filters = { tool: filterBy("Tool", restart), caller: filterBy("Caller", restart), state: filterBy("Outcome", restart) };
  for (const state of ["ok", "error", "approved", "denied", "expired"]) filters.state.offer(state, STATES[state][1]);
  const order = h("select", { "aria-label": "Order", onchange: restart }, h("option", { value: "oldest" }, "Oldest first"), h("option", { value: "newest" }, "Newest first"));
  const previous = h("button", { disabled: true, onclick: () => turn(cursors.slice(0, -1)).then(focusFirst) }, "Previous");
  const next = h("button", { disabled: true, onclick: () => turn([...cursors, page.next]).then(focusFirst) }, "Next");
  const tabs = Object.entries(VIEWS).map(([name, { title }]) => h("button", { name, onclick: () => { choose(name); restart(); } }, title, name === "in_doubt" && doubts));
  const grants = grantsList(ask);
  const root = h(".inbox", {},
    h(".bar", {}, h("h1", {}, "Approvals"), h(".views", { role: "group", "aria-label": "Lists" }, tabs)),
    h(".filters", {}, search, Object.values(filters).map((filter) => filter.element), order),
    h(".panes", {}, h(".listed", {}, list, none, h(".pager", {}, place, previous, next)), opened), grants.element);
  const links = () => [...rows.querySelectorAll("a")];
  const focusFirst = () => links()[0]?.focus();

  function choose(name) {
    [view, order.value, filters.state.element.value] = [name, VIEWS[name].order, ""];
    root.dataset.view = name;
    filters.state.element.hidden = name !== "decided";
    for (const tab of tabs) tab.setAttribute("aria-pressed", tab.name === name);
  }

  async function showList() {
    if (view === "grants") return grants.refresh();
    const [mine, began] = [++asked, performance.now()];
    listDue = began + 30_000; // so that polling does not start a long search over
    const narrowing = { q: search.value.trim(), ...Object.fromEntries(Object.entries(filters).map(([name, { element }]) => [name, element.value])) };
    const found = { approvals: [], next: cursors.at(-1) };
    do { // a search answers after a bounded stretch, with the place from which to go on
      const query = { status: view, order: order.value, brief: true, limit: PAGE_ROWS - found.approvals.length, after: found.next, ...narrowing };
      const part = await ask(`approvals?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`).catch((error) => {
        listDue = 0;
        throw error;
      });
      if (mine !== asked) return;
      found.approvals.push(...part.approvals);
      found.next = part.next;
    } while (found.next && found.approvals.length < PAGE_ROWS);
    if (!found.approvals.length && cursors.length) return turn(cursors.slice(0, -1));
    listDue = performance.now() + 20 * (performance.now() - began); // a costly list is asked for less often
    drawList((page = found), Object.values(narrowing).some(Boolean));
  }

  const showNone = whenChanged((words) => put(none, words && empty(...words)));

  function drawList({ approvals, next: more }, isNarrowed) {
    keyed(rows, approvals, (request) => request.approval_id, requestRow);
    for (const request of approvals) {
      filters.tool.offer(request.tool);
      filters.caller.offer(request.requested_by);
    }
    list.hidden = !approvals.length;
    showNone(list.hidden && (isNarrowed ? ["No call matches", "Try fewer words, or another filter."] : VIEWS[view].none));
    const words = list.hidden ? "" : `${more || cursors.length ? `Page ${cursors.length + 1}: ` : ""}${count(approvals.length, "call")}${more ? ", and more" : ""}`;
    if (place.textContent !== words) put(place, words);
    [previous.disabled, next.disabled] = [!cursors.length, !more];
    previous.hidden = next.hidden = !more && !cursors.length;
    markOpen();
    // Once, where it fits beside the list. After that, only the reviewer opens a call.
    if (isUntouched && !openId && approvals.length && opened.offsetParent) location.replace(linkTo(approvals[0].approval_id));
    isUntouched &&= !approvals.length;
  }

  function markOpen() {
    for (const link of links()) link.ariaCurrent = link.hash === linkTo(openId) ? "true" : null;
    const waiting = page.approvals.filter((request) => request.can_decide).map((request) => request.approval_id);
    const following = waiting[waiting.indexOf(openId) + 1] ?? waiting.find((id) => id !== openId);
    onward.hidden = !following;
    onward.href = linkTo(following);
  }

  async function open(id) {
    const left = links().find((link) => link.ariaCurrent);
    [openId, card] = [id, null];
    if (id && view === "grants") tabs[0].click();
    root.classList.toggle("has-open", Boolean(id));
    markOpen();
    put(opened, !id && h(".card", {}, empty("No call is open", "Choose one from the list. The keys j and k move through it, and / searches.")));
    if (!id) return (left ?? links()[0])?.focus();
    const [path, back] = [`approvals/${encodeURIComponent(id)}`, h("a.back", { href: "#/approvals" }, "← All calls")];
    try {
      // Together, so that nothing arrives later and moves the buttons.
      const [request, context] = await Promise.all([ask(path), ask(`${path}/context`).catch(() => ({}))]);
      if (openId !== id) return;
      card = requestCard(request, { ask, context, runLink, onSent: reload });
      put(opened, back, card.element, h(".onward", {}, onward));
      card.focus();
      if (opened.getBoundingClientRect().top < 0) scrollTo(0, 0);
    } catch (error) {
      if (openId === id) put(opened, back, h(".card", {}, empty("That call cannot be shown", error.message)));
    }
  }

  function onKey(event) {
    if (!root.isConnected) return removeEventListener("keydown", onKey);
    if (event.target.matches("input, textarea, select") || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Escape") location.hash = "#/approvals";
    const step = { j: 1, k: -1, ...(rows.contains(event.target) && { ArrowDown: 1, ArrowUp: -1 }) }[event.key];
    if (!step) return;
    event.preventDefault();
    const all = links(), from = all.includes(event.target) ? all.indexOf(event.target) : all.findIndex((link) => link.ariaCurrent);
    all[Math.max(from + step, 0)]?.focus();
  }

  async function refresh() {
    const [{ approvals, more }] = await Promise.all([
      ask("approvals?status=in_doubt&brief=true&limit=99"),
      performance.now() >= listDue && showList(),
      card?.refresh().catch((error) => { if (error.status !== 404) throw error; }),
    ]);
    put(doubts, `${approvals.length}${more ? "+" : ""}`).hidden = !approvals.length;
    return 1500;
  }

  choose(view);
  put(main, root);
  addEventListener("keydown", onKey);
  return { refresh, open };
}
