// A page draws itself into `main`, and returns what keeps it current; that may return the next wait.
const PAGES = { runs: (main, key) => (key ? runPage : runsPage)(main, key), approvals: approvalsPage, chat: chatPage, evals: evalsPage };
const TABS = DATA.saved ? ["runs"] : Object.keys(PAGES);
const [tabs, waiting, banner] = [h("nav", { "aria-label": "Pages" }), h("span.badge", { hidden: true }), h("p.banner", { role: "alert" })];
let currentMain = h("main"), inbox;

function approvalsPage(main, id) {
  if (!DATA.approvals) {
    put(main, h(".narrow", {}, h(".bar", {}, h("h1", {}, "Approvals")),
      empty("No approval store", "Name the store that your executor parks its calls in.", "agent-adapter ui --state state.db")));
    return null;
  }
  inbox = inboxPage(main, { ask: api, runLink: (context) => `#/runs/${context.run_key}` });
  inbox.open(id);
  return inbox.refresh;
}

function switchTheme() {
  const isDark = (document.documentElement.dataset.theme || (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
  document.documentElement.dataset.theme = isDark ? "light" : "dark";
  if (!DATA.saved) localStorage.theme = document.documentElement.dataset.theme;
  if (document.querySelector("canvas")) route();
}

function route() {
  const [name, key] = location.hash.slice(2).split("/");
  if (inbox && name === "approvals") return inbox.open(key && decodeURIComponent(key));
  inbox = null;
  const tab = TABS.includes(name) ? name : "runs", main = h("main", { tabindex: -1 });
  const title = (text) => text[0].toUpperCase() + text.slice(1);
  currentMain.replaceWith(main);
  currentMain = main;
  main.focus({ preventScroll: true });
  document.title = `${title(tab)} · Agent Adapter`;
  put(banner);
  put(tabs, TABS.map((each) => h("a", { href: `#/${each}`, "aria-current": each === tab && "page" }, title(each), each === "approvals" && waiting)));
  const refresh = PAGES[tab](main, key && decodeURIComponent(key));
  const showFailure = (error) => put(banner, error?.message);
  if (refresh && DATA.saved) refresh().catch(showFailure);
  else if (refresh) poll(main, refresh, showFailure);
}

async function countWaiting() {
  const { approvals, more } = await api("approvals?brief=true&limit=50");
  put(waiting, `${approvals.length}${more ? "+" : ""}`).hidden = !approvals.length;
  return 1500;
}

if (!DATA.saved && localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
document.body.append(
  h("header", {}, h("strong.wide", {}, "Agent Adapter"), tabs,
    DATA.signed_in_as && h("button.quiet", { title: `Signed in as ${DATA.signed_in_as}`, onclick: () => location.assign("/auth/logout") }, "Sign out"),
    h("button.quiet", { "aria-label": "Switch the theme", title: "Switch the theme", onclick: switchTheme },
    svg("svg", { viewBox: "0 0 16 16", width: 16, "aria-hidden": "true" }, svg("circle", { cx: 8, cy: 8, r: 6.5, fill: "none", stroke: "currentColor", "stroke-width": 1.5 }), svg("path", { d: "M8 1.5a6.5 6.5 0 0 0 0 13z", fill: "currentColor" })))),
  banner, currentMain);
addEventListener("hashchange", route);
route();
if (DATA.approvals) poll(tabs, countWaiting, () => {});
