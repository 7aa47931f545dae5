// Elements are built only by `h` and `svg`, which add text as text: nothing is ever parsed as HTML.

const DATA = JSON.parse(document.getElementById("data").textContent);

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

/** The JSON of a reply. A `body` of text or a file is sent as it is; a refusal is thrown, with its `status` and `kind`. */
async function fetchJson(url, token, body, parse = JSON.parse) {
  const headers = { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
  const sent = body instanceof Blob || typeof body === "string" ? body : JSON.stringify(body);
  const reply = await fetch(url, { method: body ? "POST" : "GET", headers, body: sent }).catch(() => {
    throw new Error("The server does not answer, so this page may be out of date.");
  });
  const value = await reply.text().then(parse).catch(() => undefined);
  if (reply.ok && value !== undefined) return value;
  const message = sentence(value?.detail || "the server's answer is unreadable: sign in again, and reload");
  throw Object.assign(new Error(message), { status: reply.status, kind: value?.kind });
}

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");
const count = (n, thing) => `${n.toLocaleString("en")} ${thing}${n === 1 ? "" : "s"}`;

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

const pill = (status, text = status) => h(`span.pill.${/^\w+$/.test(status) ? status : ""}`, {}, text);
const empty = (title, advice, code) =>
  h(".empty", {}, h("h2", {}, title), h("p", {}, advice), code && h("pre", {}, code));

/** Calls `draw` only when the data has changed, so that polling leaves focus and selection alone. */
function whenChanged(draw) {
  let last;
  return (data) => {
    const now = JSON.stringify(data);
    if (now !== last) draw(data);
    last = now;
  };
}

/** Keeps an element for each item in `holder`. One is made again only when its `versionOf` changes. */
function keyed(holder, items, keyOf, make, versionOf = JSON.stringify) {
  const old = new Map([...holder.children].map((element) => [element.key, element]));
  const wanted = items.map((item, place) => {
    const [key, version] = [keyOf(item, place), versionOf(item)];
    const known = old.get(key);
    if (known && known.version === version) return known;
    const made = Object.assign(make(item), { key, version });
    if (known) keepingPlace(known, () => (known.replaceWith(made), made));
    return made;
  });
  const staying = new Set(wanted);
  for (const element of [...holder.children]) if (!staying.has(element)) element.remove();
  wanted.forEach((element, place) => {
    if (holder.children[place] !== element) holder.insertBefore(element, holder.children[place]);
  });
}

/** Redraws `element` as what `draw` returns, and gives the like parts of that the old ones' focus, scrolling and folds. */
function keepingPlace(element, draw) {
  const parts = (root) => {
    const seen = {};
    return new Map([root, ...root.querySelectorAll("a, button, details, summary, pre, .card, [tabindex]")]
      .map((part) => [`${part.tagName} ${(seen[part.tagName] = (seen[part.tagName] ?? 0) + 1)}`, part]));
  };
  const before = [...parts(element)].map(([name, part]) => [name, part.open, part.scrollTop, part.scrollLeft, part === document.activeElement]);
  const [pageTop, after] = [scrollY, parts(draw())];
  for (const [name, isOpen] of before) if (isOpen !== undefined && after.has(name)) after.get(name).open = isOpen;
  for (const [name, , top, left, hasFocus] of before) {
    if (top || left) after.get(name)?.scrollTo(left, top);
    if (hasFocus) after.get(name)?.focus({ preventScroll: true });
  }
  if (scrollY !== pageTop) scrollTo(scrollX, pageTop);
}

/** An event handler whose failure is shown in `note`. A double click, a held key and an event during its work do nothing more. */
function attempt(note, work) {
  let isBusy = false;
  return async (event) => {
    event?.preventDefault();
    if (isBusy || event?.detail > 1 || event?.repeat) return;
    isBusy = true;
    put(note);
    try {
      await work(event);
    } catch (error) {
      put(note, error.message);
    } finally {
      isBusy = false;
    }
  };
}

/** Calls `refresh`, which may return the next wait, for as long as `element` is in the page. */
async function poll(element, refresh, onError) {
  while (element.isConnected) {
    const wait = await refresh().then((ms) => (element.isConnected && onError(null), ms || 1000), (error) => (element.isConnected && onError(error), 3000));
    await pause(wait);
    while (document.hidden && element.isConnected) await pause(500);
  }
}

addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input, textarea")) return;
  event.preventDefault();
  search.focus();
});
