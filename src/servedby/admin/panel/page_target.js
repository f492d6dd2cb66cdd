import { acceptButton, probeButton, reportButton, resumeButton } from "./buttons.js";
import { barChart, figure, legend, lineChart } from "./charts.js";
import { h } from "./dom.js";
import { targetFacts } from "./page_overview.js";
import {
  badge, badges, finding, incidentList, canBeAccepted, modelName, onset, place, retryButton, roundList, table, toneOf,
} from "./parts.js";
import { decimal, has, moment, percent, t } from "./words.js";

const MAX_DIMENSIONS = 5;

export function target(data) {
  const buttons = [
    probeButton(data.id),
    data.steering.length > 0 && resumeButton(data.id),
    canBeAccepted(data) && acceptButton(data.id, modelName(data)),
    reportButton(data.id),
  ];
  return [
    h(
      `div.card.edged.stack.${toneOf(data.verdict)}`,
      h("div", h("div.row", h("h1", modelName(data)), badges(data)), h("p.soft", place(data))),
      targetFacts(data),
      data.since && [finding(data.text), h("p.soft", onset(data))],
      h("div.row", buttons),
    ),
    incidentList(data.incidents.filter(({ state }) => state === "open")),
    h("div.grid", canaryChart(data.canary_trend), driftChart(data), candidates(data.candidates)),
    data.fingerprint.length > 0 && fingerprint(data.fingerprint),
    roundList(data.id, data.rounds),
    incidentList(data.incidents.filter(({ state }) => state !== "open"), "incidents.earlier"),
  ];
}

function canaryChart(rounds) {
  if (!rounds.length) return figure("chart.canary", h("p.soft", t("chart.canary.empty")));
  const points = (score) =>
    rounds.map((round) => [Date.parse(round.time), score(round)]).filter(([, value]) => value != null);
  const names = Object.keys(rounds.at(-1).dimensions ?? {}).slice(0, MAX_DIMENSIONS);
  const series = [
    { label: t("chart.all"), colour: 0, points: points((round) => round.score) },
    ...(names.length > 1 ? names : []).map((name, index) => ({
      label: has(`dimension.${name}`) ? t(`dimension.${name}`) : name,
      colour: index + 1,
      points: points((round) => round.dimensions?.[name]),
    })),
  ];
  const chart = lineChart({ title: t("chart.canary"), series, ticks: [0, 0.5, 1], format: percent });
  return figure("chart.canary", chart, legend(series));
}

function driftChart({ drift, drift_trace: trace, incidents }) {
  if (!trace.length) {
    const progress = t("chart.drift.empty", drift ?? { answers: 0, needed: 200 });
    return figure("chart.drift", h("p.soft", progress), drift?.advice && h("p", drift.advice));
  }
  const series = ["output", "input"].map((side, index) => ({
    label: t(`chart.${side}`),
    colour: index + 1,
    points: trace.map((point) => [Date.parse(point.time), point[side]]),
  }));
  const top = Math.max(2, 2 * Math.ceil(Math.max(...trace.flatMap(({ output, input }) => [output, input])) / 2));
  const spans = incidents.map((each) => [Date.parse(each.opened_at), Date.parse(each.resolved_at) || Date.now()]);
  return figure(
    "chart.drift",
    lineChart({ title: t("chart.drift"), series, ticks: [0, top / 2, top], format: decimal, alarmAt: 1, spans }),
    legend([...series, { label: t("chart.incident"), colour: "incident" }]),
    h("p.soft", t("chart.drift.limit")),
  );
}

function fingerprint(cells) {
  const colours = [5, 1];
  const bars = ({ answers }) =>
    barChart(
      answers.map(({ answer, baseline, recent }) => ({ label: answer, values: [baseline / 100, recent / 100] })),
      { format: percent, colours, highest: 1 },
    );
  return figure(
    "chart.fingerprint",
    h("p.soft", t("chart.fingerprint.more")),
    legend(["chart.baseline", "chart.recent"].map((label, index) => ({ label: t(label), colour: colours[index] }))),
    h("div.cells", cells.map((cell) => h("div.stack", h("p.soft", cell.prompt), bars(cell)))),
  );
}

function candidates(probabilities) {
  const rows = Object.entries(probabilities).map(([label, value]) => ({ label, values: [value] }));
  const chart = barChart(rows, { format: percent, highest: 1 });
  return rows.length > 0 && figure("chart.candidates", chart, h("p.soft", t("chart.candidates.more")));
}

export function round(data) {
  const usual = ({ baseline }) =>
    Object.entries(baseline ?? {})
      .sort(([, a], [, b]) => b - a)
      .slice(0, 3)
      .map(([answer, times]) => `${answer.slice(0, 40)} ×${times}`)
      .join(", ");
  const columns = [
    ["round.asked", (turn) => turn.prompt.slice(0, 400)],
    ["round.answered", (turn) => turn.answer.slice(0, 400)],
    ["round.read", (turn) => turn.category.slice(0, 80)],
    ["round.usual", usual],
  ];
  const link = h("a", { href: `#/targets/${data.target_id}` }, modelName(data));
  return [
    h(
      `div.card.edged.stack.${toneOf(data.outcome)}`,
      h("div.row", h("h1", t(`probe.${data.probe}`)), badge(data.outcome), retryButton(data.target_id, data)),
      h("p.soft", link, ` · ${data.host} · ${moment(data.time)} · ${data.id}`),
      finding(data.text),
      data.change_score != null && h("p.soft", t("round.score", { score: decimal(data.change_score) })),
    ),
    candidates(data.candidates),
    table(columns, data.turns),
  ];
}
