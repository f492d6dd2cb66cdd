// The answer at the top of a page, and the facts about a target beneath it.

import { h } from "./dom.js";
import { badge, basis, facts, isInTrouble, missedBadge, modelName, servedBy, time } from "./parts.js";
import { count, has, t, usd } from "./words.js";

const RING = "M12 2a10 10 0 1 0 0 20 10 10 0 0 0 0-20";
const ICONS = {
  good: `${RING}M7.5 12.5l3 3 6-7`,
  warn: `${RING}M12 7v6M12 16.5v.5`,
  bad: "M12 3 2 20.5h20zM12 10v4.5M12 17.3v.2",
  calm: `${RING}M12 7v5l3 2`,
};
const SIGNS_OF_A_SWAP = ["model_mismatch", "fingerprint_changed", "canary_regression", "output_drift"];

// A doubt that has made no finding has no kind.
export const isAboutASwap = ({ kind }) => !kind || SIGNS_OF_A_SWAP.includes(kind);

export function hero(tone, title, ...content) {
  return h(
    `div.hero.${tone}`,
    h("svg", { viewBox: "0 0 24 24", width: 52, height: 52, "aria-hidden": true }, h("path", { d: ICONS[tone] })),
    h("div", h("h1", { "aria-live": "polite" }, title), content),
  );
}

export function headline({ verdict, evidence, kind, affected, ...target }) {
  const model = modelName(target);
  if (verdict === "suspicious" && !isAboutASwap({ kind })) {
    return t("answer.fault", { model, kind: t(`kind.${kind}`) });
  }
  const answer = t([`answer.${verdict}.${evidence}`, `answer.${verdict}`].find(has), { model });
  const comesAndGoes = evidence === "names" && affected?.bad < affected?.of;
  return comesAndGoes ? t("answer.atTimes", { answer }) : answer;
}

// Of an incident that blames no upstream, and so leaves the verdict as it is.
export const concernLine = (incident) =>
  t("answer.concern", { name: incident.kind === "blind" ? incident.host : modelName(incident), kind: t(`kind.${incident.kind}`) });

export function targetFacts(target) {
  const newestFirst = Object.values(target.probes).sort((a, b) => b.time.localeCompare(a.time));
  // One that saw the trouble says more than a later one that cannot.
  const telling = isInTrouble(target) && newestFirst.find(({ outcome }) => outcome !== "invalid" && isInTrouble({ verdict: outcome }));
  const last = telling || newestFirst[0];
  const outcome = isInTrouble(target) && last?.outcome === "match" ? missedBadge() : last && badge(last.outcome);
  return facts([
    ["requested", target.model],
    ["served", servedBy(target)],
    ["restsOn", basis(target)],
    ["lastProbe", last && h("a.row", { href: `#/rounds/${last.id}` }, time(last.time), outcome)],
    ["spend", t("spent", { usd: usd(target.probe_cost_usd_today), tokens: count(target.probe_tokens_today) })],
  ]);
}
