// The apps that an incident has hit, and their traces.

import { acceptAppButton } from "./buttons.js";
import { h } from "./dom.js";
import { t } from "./words.js";

export function affectedApps({ apps, traces, findings, state, target_id: targetId }) {
  // Only what was measured on one app can be accepted for it alone.
  const measured = new Set(findings.map(({ evidence }) => evidence.app).filter(Boolean));
  const mayAccept = state === "open" && targetId != null && measured.size > 0;
  return [
    apps.length > 0 && h("p", t("incident.apps", { apps: apps.join(", ") })),
    traces.length > 0 && h("p.row.soft", t("incident.traces"), traces.map(trace)),
    mayAccept && h("div.row", [...measured].map((app) => acceptAppButton(targetId, app))),
  ];
}

function trace({ trace_id: id, app, url }) {
  const text = app ? `${app} ${id}` : id;
  return url ? h("a", { href: url, target: "_blank", rel: "noreferrer" }, text) : h("span", text);
}
