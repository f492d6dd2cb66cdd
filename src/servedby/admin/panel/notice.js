// Tells how a click went. Good news fades; a problem stays until it is closed.

import { Refusal } from "./api.js";
import { h } from "./dom.js";
import { has, masked, t } from "./words.js";

const FADE_MS = 8000;
let timer;

export function problemText(error) {
  if (!(error instanceof Refusal)) return t("error.offline");
  return has(`error.${error.code}`) ? t(`error.${error.code}`, { message: error.message }) : error.message;
}

// Why a target cannot be probed, and the way out.
export function obstacleParts({ code, text, command }) {
  return [
    h("p", text),
    command && h("code.command", masked(command)),
    code === "probing_off" && h("p", h("a", { href: "#/settings" }, t("probing.turnOn"))),
  ];
}

export function closeNotice() {
  clearTimeout(timer);
  document.getElementById("notice").replaceChildren();
}

function show(spec, ...content) {
  closeNotice();
  document.getElementById("notice").append(h(spec, content));
}

export function tell(text) {
  if (!text) return;
  show("div.news", text);
  timer = setTimeout(closeNotice, FADE_MS);
}

export function warn(...content) {
  show("div.card.edged.stack.warn", content, h("div.row", h("button", { onclick: closeNotice }, t("do.close"))));
}
