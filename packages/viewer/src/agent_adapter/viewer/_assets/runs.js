const STATUSES = ["ok", "pending", "approved", "running", "failed", "denied", "interrupted"];
const filter = { query: "", status: "" };

const searchable = (rule) => rule.replace(/\s+/g, "-");

const FIELD = /^(status|tag|source|shadow):(.*)$/;
const termsOf = (query) => query.toLowerCase().split(/\s+/).filter(Boolean);

/** `having` gives, for a word, the keys of the runs whose events have it. */
function matchesQuery(run, query, having) {
  const words = [run.name, run.run_id, run.owner, run.source, run.failure, ...run.names, ...run.tags].join("\n").toLowerCase();
  return termsOf(query).every((term) => {
    const [, field, value] = term.match(FIELD) || [];
    if (!field) return words.includes(term) || having.get(term)?.includes(run.key);
    const held = { status: [run.status], tag: run.tags, source: [run.source], shadow: run.shadow.map(searchable) }[field];
    return held.some((text) => text.toLowerCase() === value);
  });
}

async function runsHaving(query) {
  const words = termsOf(query).filter((term) => !FIELD.test(term));
  if (!words.length) return new Map();
  if (!SAVED) return new Map(Object.entries(await api(`search?${new URLSearchParams({ q: words.join(" ") })}`)));
  const values = (data) => (data && typeof data === "object" ? Object.values(data).map(values).join("\n") : String(data ?? ""));
  const textOf = (saved) => (saved.text ??= values(saved.spans.map((span) => span.events.map((event) => event.data))).toLowerCase());
  const keys = SAVED.runs.runs.map((run) => run.key);
  return new Map(words.map((word) => [word, keys.filter((key) => textOf(SAVED[`runs/${key}`]).includes(word))]));
}

const RUN_COLUMNS = [
  { title: "Run", kind: "main", show: (run) => [
    h("a.cover", { href: `#/runs/${run.key}` }, run.name || run.run_id),
    run.tags.map((tag) => h("span.tag", {}, tag)),
    h(".faint.clip", {}, [run.owner.replace(/^user:/, ""), ...run.names.filter((name) => name !== run.name)].filter(Boolean).slice(0, 6).join(" · ")),
    run.failure && h(`.why.${run.status}`, {}, run.failure.length > 240 ? `${run.failure.slice(0, 240)}…` : run.failure),
  ] },
  { title: "Status", show: (run) => pill(run.status) },
  { title: "Calls", kind: "number.wide", show: (run) => run.calls.toLocaleString("en") },
  { title: "Tokens", kind: "number.wide", show: (run) => run.tokens.toLocaleString("en") },
  { title: "Cost", kind: "number.wide", show: cost },
  { title: "Took", kind: "number.wide", show: (run) => duration(run.updated - run.started) },
  { title: "Started", kind: "number", show: (run) => moment(run.started) },
];

function runsPage(main) {
  let data = { runs: [], problems: {} }, having = new Map(), typing;
  const find = (query) => {
    filter.query = search.value = query;
    clearTimeout(typing);
    if (termsOf(query).every((term) => FIELD.test(term))) return draw();
    typing = setTimeout(() => look().catch(() => {}), 150); // the next refresh tells of a failure
  };
  const search = h("input", {
    type: "search", value: filter.query, "aria-label": "Search runs",
    placeholder: "Search any word, status:failed, tag:vip",
    oninput: () => find(search.value),
  });
  const status = h("select", { "aria-label": "Status", onchange: () => { filter.status = status.value; draw(); } },
    h("option", { value: "" }, "Any status"),
    STATUSES.map((name) => h("option", { selected: name === filter.status }, name)));
  const shadows = table([
    { title: "Rule in shadow", kind: "main", show: ({ rule }) => h("button", { onclick: () => find(`shadow:${searchable(rule)}`) }, rule) },
    { title: "Would have", show: ({ decision }) => ({ deny: "denied", confirm: "asked about", allow: "allowed" })[decision] },
    { title: "Calls", kind: "number", show: ({ calls }) => calls.toLocaleString("en") },
  ], ({ rule, decision }) => `${decision} ${rule}`);
  const [list, rest] = [table(RUN_COLUMNS, (run) => run.key), h("div")];
  put(main, h(".bar", {}, h("h1", {}, "Runs"), search, status), h(".stack", {}, shadows.element, list.element, rest));

  const showRest = whenChanged(([isEmpty, hasRuns, problems]) => put(rest,
    isEmpty && (hasRuns
      ? empty("No run matches", "Try fewer words, or another status. Arguments and replies are searched only if they were recorded.")
      : empty("No runs yet", "Record your executor, and each run appears here as it happens.", "from agent_adapter.viewer import record\n\nrecord(executor)")),
    Object.entries(problems).map(([file, why]) => h("p.faint", {}, `${file} is left out: ${why}.`))));

  function draw() {
    // By their starts, so that a row does not move when its run goes on.
    const runs = data.runs.filter((run) => ["", run.status].includes(filter.status) && matchesQuery(run, filter.query, having)).sort((a, b) => b.started - a.started);
    list.show(runs);
    shadows.show(data.shadowed ?? []);
    showRest([!runs.length, data.runs.length > 0, data.problems]);
  }

  async function look() {
    const query = filter.query, found = await runsHaving(query);
    if (query !== filter.query) return;
    having = found;
    draw();
  }

  return async () => {
    data = await api("runs");
    await look();
  };
}
