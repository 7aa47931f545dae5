const CONTENT = { input: "Input", arguments: "Arguments", result: "Result", text: "Reply", updates: "Updates", message: "Error" };
const FACTS = { provider: "Provider", stage: "Stage", error_kind: "Error kind", attempts: "Attempts", steps: "Steps", finish_reason: "Finish", tokens_before: "Tokens before", tokens_after: "Tokens after" };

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
    h("dl", {}, facts.filter(([, value]) => value).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)])),
    content.map(([key, title]) => [h("h3", {}, title), h("pre", { tabindex: 0 }, pretty(data[key]).slice(0, 100000))]),
    !content.length && span.kind === "tool" && span.status !== "running" && h("p.faint", {}, why),
    others.length > 0 && h("h3", {}, "Events"),
    others.map((event) => h("details", {}, h("summary", {}, event.type, h("span.faint", {}, ` +${duration(event.ts - span.start)}`)), h("pre", {}, pretty(event.data)))),
  ];
}

function runPage(main, key) {
  let run, asked = 0;
  const [head, totals, graphs, note] = [h(".bar"), h(".totals"), h(".stack"), h("p.note", { role: "status" })];
  const [details, warnings, tags] = [h("aside.card.details", { "aria-label": "Call details" }), h("div"), h("span.tags")];
  const calls = timeline(attemptSelect);
  const setTags = (names) => attempt(note, async () => { await api(`runs/${run.key}/tags`, { tags: names }); await refresh(); })();
  const newTag = h("input.small", { placeholder: "Add a tag", "aria-label": "Add a tag", maxlength: 40, onkeydown: (event) => {
    if (event.key !== "Enter" || !newTag.value.trim()) return;
    setTags([...run.tags, newTag.value.trim().replace(/\s+/g, "-")]);
    newTag.value = "";
  } });
  const saveCase = h("button", { onclick: attempt(note, async () => put(note, await api(`runs/${run.key}/case`, {}))) }, "Save as eval case");
  const tools = h(".actions", {}, tags, !DATA.saved && newTag, DATA.cases && saveCase);

  async function attemptSelect(span) {
    const mine = ++asked;
    const whole = span.events ? span : await api(`runs/${run.key}/spans/${span.id}`).catch(() => null);
    if (whole && mine === asked) put(details, callDetails(whole, run));
  }

  const showHead = whenChanged(() => {
    put(head, h("a", { href: "#/runs" }, "Runs"), h("span.faint", {}, "/"), h("h1.clip", {}, run.name || run.run_id), pill(run.status),
      run.status === "pending" && DATA.approvals && h("a", { href: "#/approvals" }, "Review it"));
    const figures = { Took: duration(run.updated - run.started), Calls: run.calls.toLocaleString("en"), Tokens: run.tokens.toLocaleString("en"), Cost: cost(run), Caller: run.owner.replace(/^user:/, "") || "none", Run: run.run_id };
    put(totals, Object.entries(figures).map(([name, value]) => h("div", {}, h(".faint", {}, name), h(".clip", { title: value }, value))));
    put(tags, run.tags.map((tag) => h("span.tag", {}, tag,
      !DATA.saved && h("button", { "aria-label": `Remove the tag ${tag}`, onclick: () => setTags(run.tags.filter((other) => other !== tag)) }, "×"))));
  });

  async function refresh() {
    const data = await api(`runs/${encodeURIComponent(key)}?events=${run?.events}`);
    if (!run) put(main, head, h(".overview", {}, totals, tools), note, warnings, h(".split", {}, h(".stack", {}, calls.element, graphs), details));
    showHead(run = data.run);
    if (!data.spans) return;
    calls.show(data.spans, run);
    put(graphs, data.graphs.map((graph) => flowGraphs(graph, data.spans, calls.select)));
    put(warnings, run.skipped > 0 && h("p.faint", {}, `${count(run.skipped, "unreadable line")} skipped.`),
      data.truncated && h("p.faint", {}, "The recorder left the later events out (max_events_per_run)."));
  }

  return refresh;
}
