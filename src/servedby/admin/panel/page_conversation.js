// "Is this conversation all right, and who changed what in it?"

import { acceptButton, mineButton, probeButton, resumeButton } from "./buttons.js";
import { h } from "./dom.js";
import {
  badge, badges, basis, canBeAccepted, canBeProbed, facts, finding, incidentList, modelName, place, roundList, section,
  servedBy, table, time, toneOf,
} from "./parts.js";
import { count, masked, moment, seconds, t } from "./words.js";

const MAX_COUNTED = 1000;

export const size = ({ exchanges }) => count(exchanges) + (exchanges >= MAX_COUNTED ? "+" : "");
const isUnanswered = ({ kind, acknowledged }) => kind === "request_changed" && !acknowledged;

// The models before and after, if it was the model that changed.
function switchOf({ findings: [{ evidence }] }) {
  return evidence.changes?.model ?? (evidence.expected_model && [evidence.expected_model, evidence.requested_model]);
}

function question(incident) {
  const models = switchOf(incident);
  const side = (model, index) => h(`span.key.series-${index ? 1 : 5}`, model || t("unnamed"));
  return h(
    "article.card.edged.stack.asking",
    { "data-key": incident.id },
    h("div.row.apart", h("h2", t("conversation.wasThatYou")), h("span.soft", time(incident.since))),
    models && h("p.switch", side(models[0], 0), h("span", "→"), side(models[1], 1)),
    finding(incident.text),
    h("div.row", mineButton(incident.id), h("span.soft", t("conversation.ifNot"))),
  );
}

export function conversation(data) {
  const resumeLabel = data.steering_covers_target ? "do.resumeAll" : "do.resume";
  const buttons = [
    canBeProbed(data) && probeButton(data.target_id, { conversation: data.id }),
    canBeProbed(data) && probeButton(data.target_id, {}, "do.fresh"),
    data.steering.length > 0 && resumeButton(data.target_id, data.id, resumeLabel),
    canBeAccepted(data) && acceptButton(data.target_id, modelName(data)),
  ];
  const columns = [
    ["time", (each) => time(each.time)],
    ["requested", (each) => [each.requested_model, h("p.soft", each.requested_effort)]],
    ["served", (each) => each.served_model],
    ["outcome", (each) => badge(each.outcome === "ok" ? each.identity : each.outcome)],
    ["tokens", (each) => `${count(each.input_tokens)} · ${count(each.output_tokens)}`],
    ["latency", (each) => seconds(each.latency_s)],
    ["requestId", (each) => h("code", each.request_id)],
  ];
  const title = h(
    "div",
    h("div.row", h("h1", `${t("conversation")} ${masked(data.id)}`), badges(data)),
    h("p.soft", [data.client, t("conversation.started", { time: moment(data.started_at) }), place(data)].filter(Boolean).join(" · ")),
  );
  return [
    title,
    data.incidents.filter(isUnanswered).map(question),
    h(
      `div.card.edged.stack.${toneOf(data.verdict)}`,
      facts([
        ["requested", h("a", { href: `#/targets/${data.target_id}` }, modelName(data))],
        ["served", servedBy(data)],
        ["restsOn", basis(data)],
        ["exchanges", size(data)],
      ]),
      h("div.row", buttons),
    ),
    incidentList(data.incidents.filter((each) => !isUnanswered(each))),
    data.rounds.length > 0 && roundList(data.target_id, data.rounds),
    section("exchanges.latest", table(columns, data.latest_exchanges)),
  ];
}
