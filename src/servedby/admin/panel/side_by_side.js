// The busiest models, side by side.

import { barChart, figure } from "./charts.js";
import { h } from "./dom.js";
import { modelName, place } from "./parts.js";
import { count, percent, seconds, t, usd } from "./words.js";

const MAX_BARS = 12;
const MEASURES = [
  ["compare.canary", (each) => each.canary?.score, { format: percent, highest: 1 }],
  ["compare.errors", (each) => each.traffic?.error_rate, { format: percent, highest: 1 }],
  ["compare.latency", (each) => each.traffic?.latency_s, { format: seconds }],
  ["compare.first", (each) => each.traffic?.first_token_s, { format: seconds }],
  ["compare.length", (each) => each.traffic?.output_tokens, { format: count }],
  ["compare.cost", (each) => each.traffic?.cost_usd, { format: usd }],
];

export function sideBySide({ targets, of_latest_exchanges }) {
  function label(target) {
    const hasNamesake = targets.some((other) => other !== target && other.model === target.model);
    return [h("a", { href: `#/targets/${target.id}` }, modelName(target)), hasNamesake && h("p.soft", place(target))];
  }
  function chart([title, measure, options]) {
    const known = targets.filter((each) => measure(each) != null).slice(0, MAX_BARS);
    const rows = known.map((each) => ({ label: label(each), values: [measure(each)] }));
    return figure(title, rows.length ? barChart(rows, options) : h("p.soft", t("none")));
  }
  return h(
    "section",
    h("div", h("h2", t("compare.title")), h("p.soft", t("compare.intro", { count: count(of_latest_exchanges) }))),
    h("div.grid", MEASURES.map(chart)),
  );
}
