// The buttons that change something.

import { call, send } from "./api.js";
import { h } from "./dom.js";
import { closeNotice, obstacleParts, problemText, tell, warn } from "./notice.js";
import { t } from "./words.js";

const busy = new Set();

// `work` returns what to tell the user, if anything.
export async function perform(key, work) {
  if (busy.has(key)) return;
  busy.add(key);
  closeNotice();
  dispatchEvent(new Event("stale"));
  await work().then(tell, (error) => warn(error.obstacle ? obstacleParts(error.obstacle) : h("p", problemText(error))));
  busy.delete(key);
  dispatchEvent(new Event("stale"));
}

function button(label, key, work, { isPrimary = false, whileBusy = label, values } = {}) {
  const isBusy = busy.has(key);
  return h(
    isPrimary ? "button.primary" : "button",
    { "data-key": key, "aria-disabled": isBusy || null, onclick: () => perform(key, work) },
    t(isBusy ? whileBusy : label, values),
  );
}

export function probeButton(targetId, body = {}, label = "do.probe") {
  async function probe() {
    const { rounds, obstacle } = await call(`targets/${targetId}/probe`, body);
    if (obstacle) return warn(obstacleParts(obstacle));
    const outcomes = rounds.map((each) => t("done.round", { probe: t(`probe.${each.probe}`), outcome: t(`word.${each.outcome}`) }));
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

export function acceptAppButton(targetId, app) {
  async function accept() {
    if (!confirm(t("acceptApp.confirm", { app }))) return "";
    await call(`targets/${targetId}/accept`, { app });
    return t("done.accept");
  }
  return button("do.acceptApp", `accept ${targetId} ${app}`, accept, { values: { app } });
}

export function allowButton({ id, model }, served) {
  async function allow() {
    if (!confirm(t("allow.confirm", { model, served }))) return "";
    await call(`targets/${id}/allow`, { served_model: served });
    return t("done.allow", { model, served });
  }
  return button("do.allow", `allow ${id} ${served}`, allow);
}

export function mineButton(incidentId) {
  const ownUp = () => call(`incidents/${incidentId}/mine`, {}).then(() => t("done.mine"));
  return button("do.mine", `mine ${incidentId}`, ownUp);
}

// `deed` is "ack" or "close".
export function handleButton(incidentId, deed) {
  return button(`do.${deed}`, `${deed} ${incidentId}`, async () => {
    const note = prompt(t(`${deed}.prompt`));
    if (note === null) return "";
    await call(`incidents/${incidentId}/${deed}`, { note });
    return t(`done.${deed}`);
  });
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
