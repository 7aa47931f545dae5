const TOKEN = new URLSearchParams(location.search).get("token");

/** As `JSON.parse`, but a whole number that JavaScript would round keeps its digits. */
const parseExactly = (text) => (JSON.rawJSON && /[:,[]-?\d{16}/.test(text)
  ? JSON.parse(text, (name, value, { source }) => (/^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? JSON.rawJSON(source) : value))
  : JSON.parse(text));
const SAVED = DATA.saved && parseExactly(document.getElementById("data").textContent).saved;

async function api(path, body) {
  if (!SAVED) return fetchJson(`/api/${path}`, TOKEN, body, parseExactly);
  const found = SAVED[path.split("?")[0]];
  if (!found) throw new Error("That is not in this export.");
  return found;
}

const money = (usd) => `$${usd < 0.01 && usd > 0 ? Number(usd.toPrecision(2)).toFixed(6).replace(/0+$/, "") : usd.toFixed(2)}`;
const pretty = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
const cost = (run) => (run.unpriced && !run.cost_usd ? "unknown" : money(run.cost_usd) + (run.unpriced ? "+" : ""));
const reasonBox = (status, text) => h(`p.reason.${status}`, {}, h("strong", {}, status === "denied" ? "Why it was denied: " : "Why it failed: "), text);

/** A table whose `show` leaves alone the rows that have not changed, so that its reader keeps their place. */
function table(columns, keyOf) {
  const cell = (tag, column, content) => h(`${tag}.${column.kind || ""}`, {}, content);
  const body = h("tbody");
  const element = h(".card", { hidden: true }, h("table", {}, h("thead", {}, h("tr", {}, columns.map((column) => cell("th", column, column.title)))), body));
  function show(rows) {
    element.hidden = !rows.length;
    keyed(body, rows, keyOf, (row) => h("tr", {}, columns.map((column) => cell("td", column, column.show(row)))));
  }
  return { element, show };
}
