// Chooses the page by the address's fragment, and keeps it up to date.

import { call, hasToken, useToken } from "./api.js";
import { h, update } from "./dom.js";
import { isStale, noteAnswer, noteProgress, noteRequest, staleWarning } from "./freshness.js";
import { closeNotice, problemText } from "./notice.js";
import { compare, loadComparison } from "./page_compare.js";
import { conversation } from "./page_conversation.js";
import { conversations, loadConversations } from "./page_conversations.js";
import { overview } from "./page_overview.js";
import { round } from "./page_round.js";
import { settings } from "./page_settings.js";
import { target } from "./page_target.js";
import { language, privacy, t } from "./words.js";

const REFRESH_MS = 2000;
// A connection that has died in silence would otherwise be waited on for good.
const GIVE_UP_MS = 30_000;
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

let page, data, problem, timer, latestRequest;

function open() {
  const path = location.hash.slice(2);
  page = { path, ...PAGES.find(({ pattern }) => pattern.test(path)) };
  data = problem = undefined;
  draw();
  refresh();
}

async function refresh() {
  clearTimeout(timer);
  latestRequest?.abort();
  const request = (latestRequest = new AbortController());
  // A page may need many requests, as a search does, and each answer is a sign of life.
  async function get(path) {
    const giveUp = setTimeout(() => request.abort(), GIVE_UP_MS);
    noteRequest(draw);
    const part = await call(path, undefined, request.signal).finally(() => clearTimeout(giveUp));
    noteProgress();
    return part;
  }
  const answer = await (page.load?.(get) ?? get(page.path)).catch((error) => error);
  if (request !== latestRequest) return;
  noteAnswer(answer);
  dispatchEvent(new Event("answered"));
  problem = answer instanceof Error ? answer : undefined;
  if (!problem) [data, privacy.hidesTitles] = [answer, answer.hide_titles];
  if (!document.hidden) timer = setTimeout(refresh, REFRESH_MS);
  draw();
}

function content() {
  if (problem?.code === "needs_token") return tokenForm();
  return [
    problem && !isStale() && h("p.card.edged.warn", { role: "alert" }, problemText(problem)),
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
  const header = h(
    "div",
    h("a.brand", { href: "#/overview" }, h("img", { src: "panel/icon.svg", alt: "", width: 26, height: 26 }), "servedby"),
    h("nav", TABS.map(tab)),
    h(`span.live.badge.${isStale() ? "warn" : "calm"}`, t(isStale() ? "offline" : "live")),
  );
  const main = h(isStale() ? "main.stale" : "main", { tabindex: -1 }, content());
  update(document.getElementById("app"), [h("header", header), h("div.banner", staleWarning()), main]);
  const heading = isStale() ? t("stale") : document.querySelector("h1")?.textContent;
  document.title = `${heading ?? t(`nav.${page.tab}`)} · servedby`;
}

document.documentElement.lang = language;
addEventListener("hashchange", () => {
  closeNotice();
  open();
  scrollTo(0, 0);
  document.querySelector("main").focus({ preventScroll: true });
});
addEventListener("stale", () => {
  draw(); // So that a button shows that it is busy, even if the server never answers.
  refresh();
});
addEventListener("visibilitychange", () => document.hidden || refresh());
open();
