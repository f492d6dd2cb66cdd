// "Where is that conversation, and is it all right?"

import { addressWith, choices, choose, withQuery } from "./address.js";
import { h } from "./dom.js";
import { size } from "./page_conversation.js";
import { badges, isInTrouble, modelName } from "./parts.js";
import { clock, dayName, periodChoice } from "./periods.js";
import { count, masked, moment, privacy, t } from "./words.js";

const PAGE = 50;
const [MAX_WORDS, MAX_CHARS] = [6, 200];
const TYPING_MS = 200;
const period = periodChoice("when", ["any", "hour", "morning", "today", "yesterday", "week"]);

let older = {};
let shown = { rows: [] };

// One request looks at only so many exchanges. The older ones do not change, and are searched once.
export async function loadConversations(call) {
  const [address, { q = "", before }] = [location.hash, choices()];
  const query = { q: q.trim().split(/\s+/, MAX_WORDS).join(" "), limit: PAGE, ...period.seconds() };
  const ask = (from) => call(withQuery("conversations", { ...query, before: from }));
  const newest = await ask(before);
  if (newest.before == null || newest.conversations.length >= PAGE) return { ...newest, address };

  if (older.address !== address) older = { address, rows: [], before: newest.before };
  const own = older;
  own.rows = [...new Map([...own.rows, ...newest.conversations].map((row) => [row.id, row])).values()];
  while (own.before != null && own.rows.length < PAGE && location.hash === address) {
    const page = await ask(own.before);
    own.rows = [...new Map([...page.conversations, ...own.rows].map((row) => [row.id, row])).values()];
    own.before = page.before;
  }
  return { ...newest, address, conversations: own.rows, before: own.before };
}

addEventListener("hashchange", () => {
  [older, shown] = [{}, { rows: [] }];
});

// A finger gives no warning before it lands, so on a touch screen the reader always counts as busy.
function isReaderBusy() {
  return Boolean(document.querySelector(".talks:hover, .talks :focus")) || scrollY > 0 || matchMedia("(hover: none)").matches;
}

// While the reader is busy, rows are brought up to date where they stand, and none comes or goes.
function stillRows({ address, conversations: latest }) {
  const isHeld = shown.address === address && shown.rows.length > 0 && isReaderBusy();
  const rows = isHeld
    ? shown.rows.map((row) => latest.find(({ id }) => id === row.id) ?? row)
    : latest.toSorted((one, other) => other.started_at.localeCompare(one.started_at));
  shown = { address, rows };
  return rows;
}

function showNew() {
  shown = { rows: [] };
  dispatchEvent(new Event("stale"));
}

function searchField() {
  const oninput = ({ target }) => choose({ q: target.value, before: null }, { waitMs: TYPING_MS });
  const placeholder = t(privacy.hidesTitles ? "conversations.hint.hidden" : "conversations.hint");
  return h(
    "div.choice.wide",
    h("label", { for: "search" }, t("conversations.search")),
    h("input", { id: "search", type: "search", value: choices().q, maxlength: MAX_CHARS, autocomplete: "off", placeholder, oninput }),
  );
}

function tally(rows) {
  const [troubled, asking] = [isInTrouble, (row) => row.awaits_owning_up].map((test) => rows.filter(test).length);
  return [
    t("conversations.shown", { n: count(rows.length) }),
    rows.length > 0 && t(troubled ? "conversations.troubled" : "conversations.untroubled", { n: count(troubled) }),
    asking > 0 && t("conversations.asking", { n: count(asking) }),
  ].filter(Boolean).join(" · ");
}

function row(each) {
  const other = each.substitutes.join(", ") || each.served_model;
  const served = other && other !== each.model && `→ ${other}`;
  const cell = (name, first, second) => h(`div.${name}`, h("p", first), h("p.soft", second));
  return h(
    "a.talk",
    { href: `#/conversations/${each.id}`, "data-key": each.id },
    h("time", { datetime: each.started_at }, clock(each.started_at)),
    cell("who", each.client ?? t("conversation.noClient"), h("code", masked(each.id))),
    cell("what", [modelName(each), served && h("span.soft", ` ${served}`)], each.host),
    cell("size", t("conversations.size", { n: size(each) }), t("conversations.last", { time: moment(each.last_at) })),
    h("div.state", each.awaits_owning_up && h("span.badge.asking", t("conversation.wasThatYou")), badges(each)),
  );
}

function days(rows) {
  const names = rows.map((each) => dayName(each.started_at));
  const day = (name) => h("section", h("h2", name), h("div.card", rows.filter((_, at) => names[at] === name).map(row)));
  return [...new Set(names)].map(day);
}

export function conversations(data) {
  const { q, when, before } = choices();
  const rows = stillRows(data);
  const waiting = data.conversations.filter(({ id }) => !rows.some((each) => each.id === id)).length;
  return h(
    "div.talks.stack",
    { "aria-busy": data.address !== location.hash },
    h("div", h("h1", t("nav.conversations")), h("p.soft", t("conversations.intro"))),
    h("div.choices", { role: "search" }, searchField(), period.control("conversations.when", { before: null })),
    h(
      "div.tally",
      h("p", { role: "status" }, tally(rows)),
      waiting > 0 && h("button", { onclick: showNew }, t("conversations.new", { n: count(waiting) })),
    ),
    rows.length ? days(rows) : h("p.card.soft", t(q || when ? "conversations.noMatch" : "none")),
    h(
      "div.row.apart",
      before && h("a", { href: addressWith({ before: null }) }, t("newest")),
      data.before != null && h("a", { href: addressWith({ before: data.before }) }, t("more")),
    ),
  );
}
