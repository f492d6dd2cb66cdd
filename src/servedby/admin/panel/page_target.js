// Has it got worse, since when, and what do I do? The answers come first, and then the evidence.

import { acceptButton, allowButton, probeButton, reportButton, resumeButton } from "./buttons.js";
import { barChart, figure, legend, lineChart } from "./charts.js";
import { h } from "./dom.js";
import { concernLine, headline, hero, isAboutASwap, targetFacts } from "./hero.js";
import { obstacleParts } from "./notice.js";
import {
  badges, basis, canBeAccepted, canBeProbed, finding, incidentList, isInTrouble, modelName, needsAttention, onset, place,
  roundList, roundTone, section, targetTone,
} from "./parts.js";
import { THEN_AND_NOW, candidates, timeline } from "./pictures.js";
import { decimal, has, percent, t } from "./words.js";

const MAX_DIMENSIONS = 5;

export function target(data) {
  const isWrong = isInTrouble(data);
  const open = data.incidents.filter(({ state }) => state === "open");
  const concern = !isWrong && open.find(needsAttention);
  const advice = isWrong ? steps(data) : concern?.cause === "unknown" && stepsWhileUnexplained(data);
  return [
    hero(
      concern ? "warn" : targetTone(data),
      concern ? concernLine(concern) : headline(data),
      isWrong || concern ? h("p.lead", onset(concern || data)) : h("p", basis(data)),
      // An audit, or a single doubtful round, opens no incident that would say it.
      isWrong && !open.some(({ cause }) => cause === "upstream") && finding(data.text),
      h("p.row.soft", concern ? h("span.badge.warn", t(`cause.${concern.cause}`)) : badges(data), place(data)),
    ),
    data.timeline && timeline(data.timeline, data.since, (round) => roundTone(round, data.since)),
    incidentList(open, "incidents.now"),
    advice && section("advice", h("div.card.stack", advice)),
    section(
      "watch",
      h("div.card.stack", targetFacts(data), !isWrong && h("div.row", !advice && canBeProbed(data) && probeButton(data.id), reportButton(data.id))),
      data.obstacle && h("div.card.edged.stack.calm.obstacle", h("h3", t("obstacle")), obstacleParts(data.obstacle)),
      data.unchecked_notes.length > 0 &&
        h("div.card.edged.stack.calm", h("h3", t("unchecked")), data.unchecked_notes.map((note) => h("p", note))),
    ),
    h("div.grid", canaryChart(data.canary_trend), driftChart(data), candidates(data.candidates)),
    data.scores.length > 0 && section("scores", h("div.card.stack", data.scores.map(({ text }) => h("p", text)))),
    data.fingerprint.length > 0 && fingerprint(data.fingerprint),
    data.rounds.length > 0 && roundList(data.id, data.rounds, data.since),
    incidentList(data.incidents.filter(({ state }) => state !== "open"), "incidents.earlier"),
  ];
}

const step = (text, button) => h("div.step", h("p", text), button);

function stepsWhileUnexplained(data) {
  return [
    canBeProbed(data) && step(t("advice.unexplained"), probeButton(data.id)),
    step(t("advice.accept"), acceptButton(data.id, modelName(data))),
  ];
}

function steps(data) {
  const model = modelName(data);
  const isInDoubt = isAboutASwap(data) && data.severity !== "critical" && data.evidence !== "names";
  return [
    data.steering.length > 0 && step(t(`advice.${data.steering[0]}`), resumeButton(data.id)),
    canBeProbed(data) && step(t(isInDoubt ? "advice.confirm" : "advice.recheck"), probeButton(data.id)),
    step(t("advice.report"), reportButton(data.id)),
    data.substitutes.map((served) => step(t("advice.allow", { model, served }), allowButton(data, served))),
    canBeAccepted(data) && step(t("advice.accept"), acceptButton(data.id, model)),
  ];
}

function canaryChart(rounds) {
  if (!rounds.length) return null;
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

function driftChart({ drift, drift_trace: trace, incidents, unchecked }) {
  if (!drift && unchecked.some(({ check }) => check === "drift")) return null;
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
  const colours = THEN_AND_NOW;
  const bars = ({ answers }) =>
    barChart(
      answers.map(({ answer, baseline, recent }) => ({ label: answer, values: [baseline / 100, recent / 100] })),
      { format: percent, colours, highest: 1 },
    );
  return figure(
    "chart.fingerprint",
    h("p.soft", t("chart.fingerprint.more")),
    legend(["chart.baseline", "chart.recent"].map((label, index) => ({ label: t(label), colour: colours[index] }))),
    h("div.cells", cells.map((cell) => h("div.stack", h("p.soft.quoted", cell.prompt), bars(cell)))),
  );
}
