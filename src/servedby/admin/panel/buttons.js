// The buttons that change something, and the notice that tells how it went.

import { Refusal, call, send } from "./api.js";
import { h } from "./dom.js";
import { has, t } from "./words.js";

const NOTICE_MS = 8000;
const busy = new Set();
let noticeTimer;

export function problemText(error) {
  if (!(error instanceof Refusal)) return t("error.offline");
  return has(`error.${error.code}`) ? t(`error.${error.code}`) : error.message;
}

// `work` returns what to tell the user.
export async function perform(key, work) {
  if (busy.has(key)) return;
  busy.add(key);
  dispatchEvent(new Event("stale"));
  const notice = document.getElementById("notice");
  notice.textContent = await work().catch(problemText);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => notice.replaceChildren(), NOTICE_MS);
  busy.delete(key);
  dispatchEvent(new Event("stale"));
}

function button(label, key, work, { isPrimary = false, whileBusy = label } = {}) {
  const isBusy = busy.has(key);
  return h(
    isPrimary ? "button.primary" : "button",
    { "data-key": key, "aria-disabled": isBusy || null, onclick: () => perform(key, work) },
    t(isBusy ? whileBusy : label),
  );
}

export function probeButton(targetId, body = {}, label = "do.probe") {
  async function probe() {
    const { rounds } = await call(`targets/${targetId}/probe`, body);
    const outcomes = rounds.map((each) => `${t(`probe.${each.probe}`)}: ${t(`word.${each.outcome}`)}`);
    return t("done.probe", { outcomes: outcomes.join(" · ") });
  }
  return button(label, `probe ${targetId} ${JSON.stringify(body)}`, probe, { whileBusy: "probing" });
}

export function resumeButton(targetId, conversation, label = "do.resume") {
  const resume = () => call(`targets/${targetId}/resume`, { conversation }).then(() => t("done.resume"));
  return button(label, `resume ${targetId}`, resume, { isPrimary: true });
}

export function acceptButton(targetId, model) {
  return button("do.accept", `accept ${targetId}`, async () => {
    if (!confirm(t("accept.confirm", { model }))) return "";
    await call(`targets/${targetId}/accept`, {});
    return t("done.accept");
  });
}

export function mineButton(incidentId) {
  const ownUp = () => call(`incidents/${incidentId}/mine`, {}).then(() => t("done.mine"));
  return button("do.mine", `mine ${incidentId}`, ownUp);
}

// Not a link, which could not carry the token.
export function reportButton(targetId) {
  return button("do.report", `report ${targetId}`, async () => {
    const response = await send(`targets/${targetId}/report`);
    const [, download] = response.headers.get("Content-Disposition").split('"');
    h("a", { href: URL.createObjectURL(await response.blob()), download }).click();
    return "";
  });
}
