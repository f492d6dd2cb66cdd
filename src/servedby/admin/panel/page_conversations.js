import { acceptButton, probeButton, resumeButton } from "./buttons.js";
import { h } from "./dom.js";
import {
  badge, badges, basis, facts, incidentList, canBeAccepted, modelName, place, roundList, section, table, time, toneOf,
} from "./parts.js";
import { count, masked, seconds, t } from "./words.js";

const MAX_COUNTED = 1000;

const size = ({ exchanges }) => count(exchanges) + (exchanges >= MAX_COUNTED ? "+" : "");

export function conversations(data) {
  const name = (each) => [
    h("a", { href: `#/conversations/${each.id}` }, h("code", masked(each.id))),
    h("p.soft", each.client),
  ];
  const columns = [
    ["conversation", name],
    ["requested", (each) => [modelName(each), h("p.soft", each.host)]],
    ["served", (each) => each.served_model],
    ["verdict", badges],
    ["exchanges", size],
    ["lastActive", (each) => time(each.last_at)],
  ];
  return [
    h("div", h("h1", t("nav.conversations")), h("p.soft", t("conversations.intro"))),
    table(columns, data.conversations),
    h(
      "div.row.apart",
      location.hash.includes("?") && h("a", { href: "#/conversations" }, t("newest")),
      data.before && h("a", { href: `#/conversations?before=${data.before}` }, t("more")),
    ),
  ];
}

export function conversation(data) {
  const resumeLabel = data.steering_covers_target ? "do.resumeAll" : "do.resume";
  const buttons = [
    probeButton(data.target_id, { conversation: data.id }),
    probeButton(data.target_id, {}, "do.fresh"),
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
  return [
    h(
      `div.card.edged.stack.${toneOf(data.verdict)}`,
      h(
        "div",
        h("div.row", h("h1", `${t("conversation")} ${masked(data.id)}`), badges(data)),
        h("p.soft", [data.client, place(data)].filter(Boolean).join(" · ")),
      ),
      facts([
        ["requested", h("a", { href: `#/targets/${data.target_id}` }, modelName(data))],
        ["served", data.served_model],
        ["restsOn", basis(data)],
        ["exchanges", size(data)],
      ]),
      h("div.row", buttons),
    ),
    incidentList(data.incidents),
    roundList(data.target_id, data.rounds),
    section("exchanges.latest", table(columns, data.latest_exchanges)),
  ];
}
