const CONTENT = { input: "Input", arguments: "Arguments", result: "Result", text: "Reply", updates: "Updates" };
const FACTS = { provider: "Provider", stage: "Stage", error_kind: "Error kind", attempts: "Attempts", steps: "Steps", finish_reason: "Finish", tokens_before: "Tokens before", tokens_after: "Tokens after" };

const clipped = (text) => (text.length > 100_000 ? `${text.slice(0, 100_000)}\n… and ${count(text.length - 100_000, "more character")}` : text);

function callDetails(span, run) {
  const own = span.events.filter((event, place) => !place || /\.(finish|error)$/.test(event.type));
  const data = Object.assign({}, ...own.map((event) => event.data));
  const usage = Object.entries(data.usage || {}).filter(([, n]) => typeof n === "number" && n);
  const facts = [
    ["Started", `+${duration(span.start - run.started)}`],
    ["Took", duration(span.end - span.start)],
    ["Cost", span.cost_usd === undefined ? span.kind === "llm" && "unknown" : money(span.cost_usd)],
    ["Policy", span.policy && `${span.policy.decision} by ${span.policy.rule}`],
    ["In shadow", span.shadow && `${span.shadow.decision} by ${span.shadow.rule}`],
    ...usage.map(([name, n]) => [sentence(name.replaceAll("_", " ")).slice(0, -1), n.toLocaleString("en")]),
    ...Object.entries(FACTS).map(([key, title]) => [title, data[key] && pretty(data[key])]),
  ];
  const content = Object.entries({ ...CONTENT, attributes: "Attributes" }).filter(([key]) => data[key] != null && data[key] !== "");
  const why = run.capture_content ? "The content of a call that needs approval takes capture_confirm_content=True." : "Record with capture_content=True to see arguments and results.";
  const others = span.events.filter((event) => !own.includes(event));
  return [
    h("h2", {}, h("span.clip", {}, span.name), pill(span.status)),
    ["failed", "denied"].includes(span.status) && (data.message || data.error_kind) && reasonBox(span.status, String(data.message || data.error_kind).replace(/^[\w-]+$/, (kind) => kind.replaceAll("-", " "))),
    h("dl", {}, facts.filter(([, value]) => value).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)])),
    content.map(([key, title]) => [h("h3", {}, title), h("pre", { tabindex: 0 }, clipped(pretty(data[key])))]),
    !content.length && span.kind === "tool" && span.status !== "running" && h("p.faint", {}, why),
    others.length > 0 && h("h3", {}, "Events"),
    others.map((event) => h("details", {}, h("summary", {}, event.type, h("span.faint", {}, ` +${duration(event.ts - span.start)}`)), h("pre", {}, pretty(event.data)))),
  ];
}

function runPage(main, key) {
  let run, drawn, shownSpan, asked = 0;
  const [head, totals, graphs, note] = [h(".bar"), h(".totals"), h(".stack"), h("p.note", { role: "status" })];
  const [details, warnings, tags] = [h("aside.card.details", { "aria-label": "Call details" }), h("div"), h("span.tags")];
  const why = h("div");
  const calls = timeline(attemptSelect);
  const setTags = (names) => attempt(note, async () => { await api(`runs/${run.key}/tags`, { tags: names }); await refresh(); })();
  const newTag = h("input.small", { placeholder: "Add a tag", "aria-label": "Add a tag", maxlength: 40, onkeydown: (event) => {
    if (event.key !== "Enter" || !newTag.value.trim()) return;
    setTags([...run.tags, newTag.value.trim().replace(/\s+/g, "-")]);
    newTag.value = "";
  } });
  const saveCase = h("button", { onclick: attempt(note, async () => put(note, await api(`runs/${run.key}/case`, {}))) }, "Save as eval case");
  const tools = h(".actions", {}, tags, !DATA.saved && newTag, DATA.cases && saveCase);

  const top = h("div", {}, head, h(".overview", {}, totals, tools));

  async function attemptSelect(span) {
    const mine = ++asked;
    const whole = span.events ? span : await api(`runs/${run.key}/spans/${span.id}`).catch(() => null);
    if (whole && mine === asked) showDetails({ ...whole, status: span.status });
  }

  const showDetails = whenChanged((span) => {
    const draw = () => put(details, callDetails(span, run));
    if (shownSpan === span.id) keepingPlace(details, draw);
    else draw();
    shownSpan = span.id;
  });
  const showGraphs = whenChanged(() => keepingPlace(graphs, () => put(graphs, drawn.graphs.map((graph) => flowGraphs(graph, drawn.spans, calls.select)))));

  const showHead = whenChanged(() => {
    put(head, h("a", { href: "#/runs" }, "Runs"), h("span.faint", {}, "/"), h("h1.clip", {}, run.name || run.run_id), pill(run.status),
      run.review && h("a", { href: `#/${run.review}` }, "Review it"));
    put(why, run.failure && reasonBox(run.status, run.failure));
    const figures = { Took: duration(run.updated - run.started), Calls: run.calls.toLocaleString("en"), Tokens: run.tokens.toLocaleString("en"), Cost: cost(run), Caller: run.owner.replace(/^user:/, "") || "none", Run: run.run_id };
    put(totals, Object.entries(figures).map(([name, value]) => h("div", {}, h(".faint", {}, name), h(".clip", { title: value }, value))));
    put(tags, run.tags.map((tag) => h("span.tag", {}, tag,
      !DATA.saved && h("button", { "aria-label": `Remove the tag ${tag}`, onclick: () => setTags(run.tags.filter((other) => other !== tag)) }, "×"))));
  });

  async function refresh() {
    const data = await api(`runs/${encodeURIComponent(key)}?events=${run?.events}`);
    if (!run) put(main, top, why, note, warnings, h(".split", {}, h(".stack", {}, calls.element, graphs), details));
    const hasChanged = data.spans || run.status !== data.run.status;
    run = data.run;
    keepingPlace(top, () => (showHead(run), top));
    if (!hasChanged) return;
    if (data.spans) drawn = data;
    // A call that parked has ended as pending, which it no longer is once the run has its decision.
    calls.show(drawn.spans.map((span) => (span.status === "pending" && run.status !== "pending" ? { ...span, status: "waited" } : span)), run);
    showGraphs([drawn.graphs.length, drawn.spans.filter((span) => span.kind === "node").map((span) => span.status)]);
    put(warnings, run.skipped > 0 && h("p.faint", {}, `${count(run.skipped, "unreadable line")} skipped.`),
      drawn.truncated && h("p.faint", {}, "The recorder left the later events out (max_events_per_run)."));
  }

  return refresh;
}
