// Elements are built only by `h` and `svg`, which add text as text: nothing is ever parsed as HTML.

const DATA = JSON.parse(document.getElementById("data").textContent);
const TOKEN = new URLSearchParams(location.search).get("token");

function filled(element, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (value === false || value == null) continue;
    if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, children);
}

function put(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

function h(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  return filled(element, properties, children);
}

function svg(tag, properties = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);
}

async function api(path, body) {
  if (DATA.saved) {
    const found = DATA.saved[path.split("?")[0]];
    if (!found) throw new Error("That is not in this export.");
    return found;
  }
  const sent = body instanceof Blob ? body : JSON.stringify(body);
  const options = { method: body ? "POST" : "GET", headers: { authorization: `Bearer ${TOKEN}` }, body: sent };
  const reply = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error("The viewer has stopped. Start it again, and open the address that it prints.");
  });
  const value = await reply.json();
  if (!reply.ok) throw new Error(sentence(value.error));
  return value;
}

const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");
const count = (n, thing) => `${n.toLocaleString("en")} ${thing}${n === 1 ? "" : "s"}`;
const money = (usd) => `$${usd < 0.01 && usd > 0 ? Number(usd.toPrecision(2)).toFixed(6).replace(/0+$/, "") : usd.toFixed(2)}`;
const pretty = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

function duration(seconds) {
  if (seconds < 1) return `${(seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0)} ms`;
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

function moment(seconds) {
  const date = new Date(seconds * 1000);
  const isToday = date.toDateString() === new Date().toDateString();
  const text = isToday ? date.toLocaleTimeString() : date.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return h("time", { title: date.toLocaleString() }, text);
}

const cost = (run) => (run.unpriced && !run.cost_usd ? "unknown" : money(run.cost_usd) + (run.unpriced ? "+" : ""));
const pill = (status, text = status) => h(`span.pill.${/^\w+$/.test(status) ? status : ""}`, {}, text);
const empty = (title, advice, code) =>
  h(".empty", {}, h("h2", {}, title), h("p", {}, advice), code && h("pre", {}, code));

function table(columns, rows) {
  const cell = (tag, column, content) => h(`${tag}.${column.kind || ""}`, {}, content);
  return h("table", {},
    h("thead", {}, h("tr", {}, columns.map((column) => cell("th", column, column.title)))),
    h("tbody", {}, rows.map((row) => h("tr", {}, columns.map((column) => cell("td", column, column.show(row)))))));
}

/** Calls `draw` only when the data has changed, so that polling leaves focus and selection alone. */
function whenChanged(draw) {
  let last;
  return (data) => {
    const now = JSON.stringify(data);
    if (now !== last) draw(data);
    last = now;
  };
}

/** Keeps an element for each item in `holder`, and leaves alone those that stay. */
function keyed(holder, items, keyOf, make) {
  const old = new Map([...holder.children].map((element) => [element.dataset.key, element]));
  const wanted = items.map((item) => {
    const element = old.get(keyOf(item)) || make(item);
    element.dataset.key = keyOf(item);
    return element;
  });
  for (const element of old.values()) if (!wanted.includes(element)) element.remove();
  wanted.forEach((element, place) => {
    if (holder.children[place] !== element) holder.insertBefore(element, holder.children[place]);
  });
}

/** An event handler whose failure is shown in `note`. */
const attempt = (note, work) => async (event) => {
  event?.preventDefault();
  put(note);
  try {
    await work(event);
  } catch (error) {
    put(note, error.message);
  }
};
