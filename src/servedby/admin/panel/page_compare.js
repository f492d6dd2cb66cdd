// "Has this model got worse than it was?"

import { choices, choose, withQuery } from "./address.js";
import { h } from "./dom.js";
import { modelName } from "./parts.js";
import { periodChoice, span, timeZone } from "./periods.js";
import { sideBySide } from "./side_by_side.js";
import { count, language, seconds, t, usd } from "./words.js";

// A comparison is costly to make, and slow to move.
const KEPT_MS = 15_000;
const MIN_RATE_AXIS = 0.1;
const SIDES = ["before", "after"];
const COLOURS = { before: "series-5", after: "series-1" };
const after = periodChoice("after", ["today", "hour", "morning", "yesterday", "week"]);
const before = periodChoice("before", ["pastWeek", "yesterday", "weekAgo", "weekBefore", "pastMonth", "morning"]);

const percent = new Intl.NumberFormat(language, { style: "percent", maximumFractionDigits: 1 }).format;
const change = new Intl.NumberFormat(language, { style: "percent", signDisplay: "always" }).format;
const AMOUNTS = {
  latency_s: seconds, first_token_s: seconds, cost_usd: usd, input_tokens: count, output_tokens: count, reasoning_tokens: count,
};

let kept = {};

export async function loadComparison(call) {
  const address = location.hash;
  if (kept.address !== address || Date.now() - kept.at > KEPT_MS) {
    const { since, until } = before.seconds();
    const query = { target: choices().target, ...after.seconds(), before_since: since, before_until: until };
    const periods = await call(withQuery("periods", query));
    if (address === location.hash) kept = { address, periods, at: Date.now() };
  }
  const { periods } = kept;
  return { ...(await call("comparison")), periods, address };
}

addEventListener("hashchange", () => (kept = {}));

const differs = ({ result }) => result === "higher" || result === "lower";
const toneOfMeasure = (measure) => (measure.is_worse ? "warn" : measure.is_worse === false ? "good" : differs(measure) ? "asking" : "calm");
const valueOf = (measure, side) => (measure[side].value == null ? "–" : (AMOUNTS[measure.name] ?? percent)(measure[side].value));

function movement(measure) {
  const [from, to] = SIDES.map((side) => valueOf(measure, side));
  const text = t(`compare.went.${measure.result}`, { measure: t(`measure.${measure.name}`), from, to });
  const hasRatio = measure.name in AMOUNTS && measure.before.value >= (measure.name.endsWith("tokens") ? 1 : 0);
  return hasRatio ? t("compare.by", { text, change: change(measure.after.value / measure.before.value - 1) }) : text;
}

function answer(periods) {
  const moved = periods.measures.filter(differs);
  const isEmpty = SIDES.some((side) => !periods[side].exchanges);
  const isWorse = moved.some((each) => each.is_worse);
  const result = isWorse ? "worse" : periods.result === "too_few" && isEmpty ? "empty" : periods.result;
  const tone = { worse: "warn", differs: "asking" }[result] ?? "calm";
  return h(
    `div.card.edged.stack.answer.${tone}`,
    h("h2", t(`compare.${result}`)),
    moved.length > 0 && h("ul", moved.map((each) => h("li", movement(each)))),
    h("p.soft", t(`compare.${moved.length ? "differs" : result}.more`)),
    circumstances(periods),
    h("div.sides", SIDES.map((side) => sample(side, periods[side]))),
  );
}

function sample(side, period) {
  const sizes = { conversations: count(period.conversations), exchanges: count(period.exchanges) };
  return h(
    "div",
    h(`p.key.${COLOURS[side]}`, span(period)),
    h("p.soft", t("compare.sizes", sizes), period.sampled_share < 1 && t("compare.sampled", { share: percent(period.sampled_share) })),
  );
}

const withShare = (value, share) => (share < 1 ? t("compare.share", { value, share: percent(share) }) : value);

// What else differs, and so may be the cause.
function circumstances({ mixes, prompt_size: promptSize }) {
  function sentence({ name, values }) {
    const [from, to] = SIDES.map((side) =>
      values
        .filter((each) => each[side] >= 0.005)
        .sort((one, other) => other[side] - one[side])
        .slice(0, 3)
        .map((each) => withShare(each.value ?? t("compare.unstated"), each[side]))
        .join(t("compare.comma")),
    );
    return t(`compare.mix.${name}`, { from, to });
  }
  const changed = mixes.filter((each) => each.differs);
  const theirs = changed.filter(({ name }) => name === "served_model").map(sentence);
  const yours = changed.filter(({ name }) => name !== "served_model").map(sentence);
  if (differs(promptSize)) yours.push(movement(promptSize));
  return [
    theirs.map((text) => h("p", text)),
    yours.length > 0 && h("div.caveat", h("h3", t("compare.yours")), h("ul", yours.map((text) => h("li", text)))),
    yours.length === 0 && promptSize.result !== "too_few" && h("p.soft", t("compare.sameRequests")),
  ];
}

// A bar for each period, and over it a dot for each conversation.
function picture(measure) {
  // The farthest tenth stand at the edge, so that one outlier does not flatten the rest.
  const reach = ({ value, spread }) => Math.max(1.25 * value, spread[Math.floor(0.9 * spread.length)] ?? 0);
  const full = Math.max(...SIDES.map((side) => reach(measure[side])), measure.name in AMOUNTS ? 0 : MIN_RATE_AXIS) || 1;
  const x = (value) => `${100 * Math.min(Math.max(value / full, 0), 1)}%`;
  const strip = (side) => [
    h("span.soft", t(`compare.${side}`)),
    h(
      `svg.chart.${COLOURS[side]}`,
      { height: 18, "aria-hidden": true },
      h("rect.track", { width: "100%", height: 18, rx: 3 }),
      h("rect.bar", { width: x(measure[side].value), height: 18, rx: 3 }),
      measure[side].spread.map((value, index) => h("circle", { cx: x(value), cy: 4 + ((index * 4) % 11), r: 2 })),
    ),
    h("span", valueOf(measure, side)),
  ];
  const units = Object.fromEntries(SIDES.map((side) => [side, count(measure[side].units)]));
  return h(
    "figure.card.stack.measure",
    { "data-key": measure.name },
    h(
      "figcaption.row.apart",
      h("h3", t(`measure.${measure.name}`)),
      h(`span.badge.${toneOfMeasure(measure)}`, t(`compare.result.${measure.result}`)),
    ),
    h("div.strips", SIDES.map(strip)),
    h("p.soft", t(measure.name === "canary" ? "compare.rounds" : "compare.units", units)),
  );
}

function modelChoice({ models, model }) {
  const option = (each) =>
    h("option", { value: each.target_id, selected: each.target_id === model.target_id }, `${modelName(each)} · ${each.host}`);
  return h(
    "div.choice.wide",
    h("label", { for: "model" }, t("model")),
    h("select", { id: "model", onchange: ({ target }) => choose({ target: target.value }) }, models.map(option)),
  );
}

export function compare(data) {
  const { periods } = data;
  const title = h("div", h("h1", t("compare.question")), h("p.soft", t("compare.zone", { zone: timeZone() })));
  if (!periods.model) return [title, h("p.card.soft", t("none"))];
  const movedFirst = periods.measures.toSorted((one, other) => differs(other) - differs(one));
  return [
    h(
      "div.periods.stack",
      { "aria-busy": data.address !== location.hash },
      title,
      h("div.choices", modelChoice(periods), after.control("compare.period"), before.control("compare.against")),
      answer(periods),
      h("div.measures", movedFirst.map(picture)),
      h("p.soft", t("compare.method")),
    ),
    sideBySide(data),
  ];
}
