// The pictures of evidence: before and after, how often, and since when.

import { barChart, figure, legend } from "./charts.js";
import { h } from "./dom.js";
import { count, decimal, moment, percent, t } from "./words.js";

const LANE_HEIGHT = 18;
const ANSWERS_HEIGHT = 44;
const SMALL_SHARE = 0.1;
export const THEN_AND_NOW = [5, 1];

// Two bars for each figure that a finding tells of.
export function contrasts(list = []) {
  function pair({ label, before, after, unit, compared_with: reference }) {
    const sides = reference ? [reference, t("chart.here")] : [t("chart.before"), t("chart.after")];
    const rows = [before, after].map((value, side) => ({ label: sides[side], values: [value], colour: THEN_AND_NOW[side] }));
    const highest = Math.max(before, after) > SMALL_SHARE ? 1 : SMALL_SHARE;
    const scale = unit === "share" ? { format: percent, highest } : { format: decimal };
    return h("div.stack.contrast", h("p.soft", label), barChart(rows, scale));
  }
  return list.length > 0 && h("div.cells.wide", list.map(pair));
}

// A fault that comes and goes.
export function frequency(affected) {
  if (affected?.unit !== "answers" || affected.bad == null || affected.bad === affected.of) return null;
  const { bad, of } = affected;
  const rows = [
    { label: t("chart.affected"), values: [bad], colour: "bad" },
    { label: t("chart.unaffected"), values: [of - bad], colour: 5 },
  ];
  const label = t("chart.frequency", { share: percent(bad / of) });
  return h("div.cells.wide", h("div.stack.contrast", h("p.soft", label), barChart(rows, { format: count, highest: of })));
}

// One lane for the answers, and one for each probe. `toneOfRound` colours a round.
export function timeline({ start, end, slots, answers, rounds }, since, toneOfRound) {
  if (!rounds.length && !answers.some(({ misnamed, broken }) => misnamed || broken)) return null;
  const width = 100 / slots;
  const box = (slot, y, height) => ({ x: `${slot * width}%`, width: `${0.85 * width}%`, y, height, rx: 1.5 });
  const onset = (Date.parse(since) - Date.parse(start)) / (Date.parse(end) - Date.parse(start));
  const onsetAt = onset >= 0 && `${Math.min(Math.floor(onset * slots), slots - 1) * width - 0.07 * width}%`;
  const lane = (label, height, marks) => [
    h("span", label),
    h(
      "svg.chart",
      { height, role: "img", "aria-label": label },
      h("rect.track", { width: "100%", height, rx: 2 }),
      marks,
      onsetAt && h("line.onset", { x1: onsetAt, x2: onsetAt, y1: -3, y2: height + 3 }),
    ),
  ];

  const busiest = Math.max(...answers.map((each) => each.count));
  function column({ slot, count: all, misnamed, broken }) {
    const title = t("timeline.slot", { all: count(all), misnamed: count(misnamed), broken: count(broken) });
    // Each is drawn over the one before it, and even a single bad answer must show.
    return [[5, all], ["warn", misnamed + broken], ["bad", misnamed]].map(([colour, value]) => {
      const height = Math.max((ANSWERS_HEIGHT * value) / busiest, 3);
      return value > 0 && h(`rect.bar.series-${colour}`, box(slot, ANSWERS_HEIGHT - height, height), h("title", title));
    });
  }
  const cell = (round) =>
    h(
      `rect.round.${toneOfRound(round)}`,
      { ...box(round.slot, 0, LANE_HEIGHT), onclick: () => location.assign(`#/rounds/${round.id}`) },
      h("title", `${moment(round.time)}: ${t(`word.${round.outcome}`)}`),
    );
  const alarming = rounds.filter((each) => ["warn", "bad"].includes(toneOfRound(each)));
  const probes = [...new Set([...alarming, ...rounds].map(({ probe }) => probe))];
  const hasRound = (...tones) => rounds.some((each) => tones.includes(toneOfRound(each)));
  const keys = [
    [5, "timeline.answers", answers.length],
    ["bad", "timeline.misnamed", answers.some((each) => each.misnamed)],
    ["warn", "timeline.broken", answers.some((each) => each.broken)],
    ["good", "timeline.good", hasRound("good")],
    ["warn", "word.suspicious", hasRound("warn")],
    ["bad", "timeline.bad", hasRound("bad")],
    ["calm", "timeline.calm", hasRound("calm")],
    ["onset", "timeline.onset", onsetAt],
  ];
  return figure(
    "timeline",
    h(
      "div.lanes",
      answers.length > 0 && lane(t("timeline.traffic"), ANSWERS_HEIGHT, answers.map(column)),
      probes.map((name) => lane(t(`probe.${name}`), LANE_HEIGHT, rounds.filter(({ probe }) => probe === name).map(cell))),
      h("span"),
      h("div.row.apart.soft", h("span", moment(start)), h("span", moment(end))),
    ),
    legend(keys.filter(([, , isShown]) => isShown).map(([colour, label]) => ({ colour, label: t(label) }))),
  );
}

export function candidates(probabilities) {
  const rows = Object.entries(probabilities).map(([label, value]) => ({ label, values: [value] }));
  const chart = barChart(rows, { format: percent, highest: 1 });
  return rows.length > 0 && figure("chart.candidates", chart, h("p.soft", t("chart.candidates.more")));
}
