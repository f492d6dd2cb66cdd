// The pieces that several pages share.

import { affectedApps } from "./apps.js";
import { handleButton, mineButton, probeButton } from "./buttons.js";
import { h } from "./dom.js";
import { contrasts, frequency } from "./pictures.js";
import { count, has, masked, moment, t } from "./words.js";

const TONES = {
  good: ["fine", "match", "same", "resolved"],
  warn: ["suspicious", "upgraded", "warning", "invalid", "aborted", "reroute", "error", "failed"],
  bad: ["downgraded", "rerouted", "changed", "critical", "halt", "halted"],
};

export const toneOf = (word) => Object.keys(TONES).find((tone) => TONES[tone].includes(word)) ?? "calm";
export const badge = (word) => h(`span.badge.${toneOf(word)}`, t(`word.${word}`));
export const time = (when) => h("time", { datetime: when }, moment(when));
export const modelName = ({ model }) => model ?? t("unnamed");
export const servedBy = ({ served_model: latest, substitutes }) => [...new Set([latest, ...substitutes])].filter(Boolean).join(", ") || null;
export const place = ({ host, account }) => `${host} · ${t("account", { account: masked(account) })}`;
export const section = (title, ...content) => h("section", h("h2", t(title)), content);
// Spans bring no key.
export const canBeProbed = ({ account }) => account !== "spans";
export const isInTrouble = ({ verdict }) => verdict !== "halted" && ["warn", "bad"].includes(toneOf(verdict));
export const needsAttention = ({ state, severity }) => state === "open" && severity !== "info";
// No baseline can make a wrong name right: that takes `models.allow` in the config.
export const canBeAccepted = (ruled) => isInTrouble(ruled) && ruled.evidence !== "names";
export const finding = (text) => h("p", masked(text));

// A confirmed fault is red, whatever the verdict is called.
export const targetTone = ({ verdict, severity }) => (severity === "critical" ? "bad" : toneOf(verdict));

// A probe that saw nothing must not look like good news while something is wrong.
export const hasMissed = ({ outcome, time }, since) => outcome === "match" && Date.parse(time) >= Date.parse(since);
export const roundTone = (round, since) =>
  hasMissed(round, since) || round.outcome === "invalid" ? "calm" : toneOf(round.outcome);
export const missedBadge = () => h("span.badge.calm", t("sawNothing"));
export const outcomeBadge = (round, since) => (hasMissed(round, since) ? missedBadge() : badge(round.outcome));

// When the trouble began, and how much it has touched.
export function onset({ since, since_estimated: isEstimate, affected }) {
  const estimate = affected?.unit === "rounds" ? "since.atLatest" : "since.about";
  const began = since && t(isEstimate ? estimate : "since", { time: moment(since) });
  return [began, extent(affected)].filter(Boolean).join(" · ");
}

function extent(affected) {
  const key = affected && (affected.bad == null ? "affected.moved" : `affected.${affected.unit}`);
  return key && t(key, { bad: count(affected.bad), of: count(affected.of) });
}

export function badges({ verdict, severity, steering }) {
  const inForce = steering.map((kind) => h(`span.badge.solid.${toneOf(kind)}`, t(`word.${kind}`)));
  return h("span.row", verdict !== "halted" && h(`span.badge.${targetTone({ verdict, severity })}`, t(`word.${verdict}`)), inForce);
}

export function basis({ verdict, evidence }) {
  return t([`basis.${verdict}.${evidence}`, `basis.${verdict}`, `basis.${evidence}`].find(has));
}

export function facts(pairs) {
  return h("dl.facts", pairs.map(([label, value]) => h("div", h("dt", t(label)), h("dd", value ?? "–"))));
}

// Each column is a label, and a function from a row to its cell.
export function table(columns, rows) {
  if (!rows.length) return h("p.card.soft", t("none"));
  const cells = (row) =>
    columns.map(([label, cell]) => h("td", { "data-label": t(label) }, h("div", cell(row) ?? "–")));
  return h(
    "div.card.table",
    h(
      "table",
      h("thead", h("tr", columns.map(([label]) => h("th", { scope: "col" }, t(label))))),
      h("tbody", rows.map((row) => h("tr", cells(row)))),
    ),
  );
}

export function incidentCard(incident, { withTarget = false } = {}) {
  const isOpen = incident.state === "open";
  const isEvent = incident.opened_at === incident.resolved_at;
  const state = isOpen || isEvent ? incident.severity : incident.resolution;
  const [start, end] = [incident.opened_at, incident.resolved_at].map(moment);
  const when = isOpen ? onset(incident) : t("incident.span", { start, end });
  const mayBeYours = ["client", "input"].includes(incident.cause) && (isOpen || !incident.acknowledged);
  const requestId = incident.findings.map(({ evidence }) => evidence.request_id).find(Boolean);
  const notes = [
    withTarget && (incident.kind === "blind" ? incident.host : `${modelName(incident)} · ${incident.host}`),
    t(`cause.${incident.cause}`),
    isEvent ? start : when,
    !isOpen && extent(incident.affected),
    requestId && t("incident.request", { id: requestId }),
    incident.acknowledged && !incident.notes.length && t("incident.yours"),
  ];
  return h(
    `article.card.edged.stack.${toneOf(state)}`,
    { "data-key": incident.id },
    h("div.row.apart", h("h3", t(`kind.${incident.kind}`)), badge(state)),
    incident.findings.length > 1
      ? incident.findings.map((each) => h("div.stack.finding", subheading(each, incident), finding(each.text), evidence(each)))
      : [finding(incident.text), incident.findings.map(evidence)],
    affectedApps(incident),
    h("p.soft", notes.filter(Boolean).join(" · ")),
    incident.notes.map(noteLine),
    (isOpen || mayBeYours) &&
      h("div.row", mayBeYours && mineButton(incident.id), isOpen && ["ack", "close"].map((deed) => handleButton(incident.id, deed))),
  );
}

function noteLine({ what, time, by, text, into }) {
  return h("p.note", [t(`note.${what}`, { time: moment(time), into }), by, text && masked(text)].filter(Boolean).join(" · "));
}

const subheading = ({ kind }, incident) => kind !== incident.kind && h("h4", t(`kind.${kind}`));

// Only a target's own page is given these.
function evidence({ kind, contrasts: figures, affected, evidence: told, rounds = [] }) {
  const link = (round) => h("a", { href: `#/rounds/${round.id}` }, `${t(`probe.${round.probe}`)} ${moment(round.time)}`);
  return [
    contrasts(figures),
    affected?.unit === "answers" && affected.bad != null && (told.answers ?? told.of) < affected.of && h("p.soft", t("incident.laterAnswers")),
    kind !== "score_drop" && frequency(affected), // Some scores are low on any day.
    rounds.length > 0 && h("p.row.soft", t("incident.rounds", { n: rounds.length }), rounds.map(link)),
  ];
}

export function incidentList(incidents, title = "incidents") {
  return incidents.length > 0 && section(title, incidents.map((each) => incidentCard(each)));
}

export function retryButton(targetId, { outcome, probe, conversation }) {
  const again = conversation ? { conversation } : { only: probe };
  return outcome === "invalid" && probeButton(targetId, again, "do.retry");
}

export function roundList(targetId, rounds, since) {
  const isLatest = (round) => rounds.find(({ probe }) => probe === round.probe) === round;
  const columns = [
    ["time", (round) => time(round.time)],
    ["probe", (round) => h("a", { href: `#/rounds/${round.id}` }, t(`probe.${round.probe}`))],
    ["outcome", (round) => h("span.row", outcomeBadge(round, since), isLatest(round) && retryButton(targetId, round))],
    ["detail", (round) => masked(round.text)],
  ];
  return section("rounds", table(columns, rounds));
}
