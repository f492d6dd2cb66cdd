// Chooses the page by the address's fragment, and keeps it up to date.

import { call, hasToken, useToken } from "./api.js";
import { problemText } from "./buttons.js";
import { h, update } from "./dom.js";
import { compare, loadComparison } from "./page_compare.js";
import { conversation } from "./page_conversation.js";
import { conversations, loadConversations } from "./page_conversations.js";
import { overview } from "./page_overview.js";
import { settings } from "./page_settings.js";
import { round, target } from "./page_target.js";
import { language, privacy, t } from "./words.js";

const REFRESH_MS = 2000;
const TABS = ["overview", "conversations", "compare", "settings"];
// A page shows the API's answer at its own path, unless it gives another or loads its own.
const PAGES = [
  { pattern: /^targets\/\d+$/, tab: "overview", draw: target },
  { pattern: /^rounds\/p\d+$/, tab: "overview", draw: round },
  { pattern: /^conversations(\?|$)/, tab: "conversations", draw: conversations, load: loadConversations },
  { pattern: /^conversations\/[0-9a-f]+$/, tab: "conversations", draw: conversation },
  { pattern: /^compare(\?|$)/, tab: "compare", draw: compare, load: loadComparison },
  { pattern: /^settings$/, tab: "settings", draw: settings },
  { pattern: /^/, tab: "overview", draw: overview, path: "overview" },
];

let page, data, problem, timer;
let latestRequest = 0;

function open() {
  const path = location.hash.slice(2);
  page = { path, ...PAGES.find(({ pattern }) => pattern.test(path)) };
  data = problem = undefined;
  draw();
  refresh();
}

async function refresh() {
  clearTimeout(timer);
  const request = ++latestRequest;
  const answer = await (page.load?.(call) ?? call(page.path)).catch((error) => error);
  if (request !== latestRequest) return;
  problem = answer instanceof Error ? answer : undefined;
  if (!problem) [data, privacy.hidesTitles] = [answer, answer.hide_titles];
  if (!document.hidden) timer = setTimeout(refresh, REFRESH_MS);
  draw();
}

function content() {
  if (problem?.code === "needs_token") return tokenForm();
  return [
    problem && h("p.card.edged.warn", { role: "alert" }, problemText(problem)),
    data ? page.draw(data) : !problem && h("p.soft", t("loading")),
  ];
}

function tokenForm() {
  function onsubmit(event) {
    event.preventDefault();
    useToken(event.target.token.value.replace(/[^ -~]/g, "")); // No header could carry the rest.
    refresh();
  }
  const field = h("input", { type: "password", name: "token", autocomplete: "current-password" });
  return h(
    "form.card.stack",
    { onsubmit },
    h("h1", t("token.title")),
    h("label.stack", t("token.label"), field),
    hasToken() && h("p", { role: "alert" }, t("token.refused")),
    h("div.row", h("button.primary", t("token.submit"))),
  );
}

function draw() {
  const tab = (name) => h("a", { href: `#/${name}`, "aria-current": name === page.tab ? "page" : null }, t(`nav.${name}`));
  const isOffline = problem && !problem.code;
  const header = h(
    "div",
    h("a.brand", { href: "#/overview" }, h("img", { src: "panel/icon.svg", alt: "", width: 26, height: 26 }), "servedby"),
    h("nav", TABS.map(tab)),
    h(`span.live.badge.${isOffline ? "warn" : "calm"}`, t(isOffline ? "offline" : "live")),
  );
  update(document.getElementById("app"), [h("header", header), h("main", { tabindex: -1 }, content())]);
  document.title = `${document.querySelector("h1")?.textContent ?? t(`nav.${page.tab}`)} · servedby`;
}

document.documentElement.lang = language;
addEventListener("hashchange", () => {
  open();
  scrollTo(0, 0);
  document.querySelector("main").focus({ preventScroll: true });
});
addEventListener("stale", () => refresh());
addEventListener("visibilitychange", () => document.hidden || refresh());
open();
