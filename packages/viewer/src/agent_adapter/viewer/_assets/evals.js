const score = (value) => (typeof value === "number" ? value.toFixed(2) : "none");
const REPORT_COLUMNS = [
  { title: "Eval", kind: "main", show: (report) => h("a.cover", { href: `#/evals/${encodeURIComponent(report.key)}` }, String(report.name)) },
  { title: "Passed", show: (report) => pill(report.passed === report.cases ? "ok" : "failed", `${report.passed} of ${report.cases}`) },
  { title: "Score", kind: "number", show: (report) => score(report.score) },
  { title: "Took", kind: "number.wide", show: (report) => duration(Number(report.wall_s)) },
  { title: "Started", kind: "number.wide", show: (report) => moment(Date.parse(report.started_at) / 1000) },
];

function caseCard(result) {
  const texts = { Input: result.input, Expected: result.expected, Output: result.output, Error: result.error };
  return h("details.card.case", { open: !result.passed },
    h("summary", {}, h("strong", {}, String(result.case_id)), pill(result.passed ? "ok" : "failed", result.passed ? "passed" : "failed"), h("span.faint", {}, score(result.score))),
    Object.entries(texts).filter(([, text]) => text).map(([title, text]) => [h("h3", {}, title), h("pre", {}, pretty(text))]),
    h("ul", {}, (result.grades || []).map((grade) => h("li", {}, `${grade.grader}: ${score(grade.score)}`, grade.notes && h("span.faint", {}, ` ${grade.notes}`)))),
    h("a", { href: `#/runs/${encodeURIComponent(result.run_id)}` }, "Open the run"));
}

function evalsPage(main, key) {
  const showAll = whenChanged((reports) => put(main, h(".narrow", {}, h(".bar", {}, h("h1", {}, "Evals")),
    reports.length ? h(".card", {}, table(REPORT_COLUMNS, reports))
      : empty("No evals yet", "Save a report, and each of its cases opens its run here.", "agent-adapter eval app:agent cases.jsonl --save"))));
  const showOne = whenChanged((report) => put(main, h(".narrow", {},
    h(".bar", {}, h("a", { href: "#/evals" }, "Evals"), h("span.faint", {}, "/"), h("h1.clip", {}, String(report.name)), h("span.faint", {}, `score ${score(report.score)}`)),
    h(".stack", {}, report.cases.toSorted((a, b) => a.passed - b.passed).map(caseCard)))));
  return async () => {
    if (key) showOne(await api(`evals/${encodeURIComponent(key)}`));
    else showAll(await api("evals"));
    return 5000;
  };
}
