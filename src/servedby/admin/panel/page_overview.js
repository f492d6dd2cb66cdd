import { probeButton, resumeButton } from "./buttons.js";
import { h } from "./dom.js";
import {
  badge, badges, basis, facts, finding, incidentCard, isInTrouble, modelName, onset, place, section, time, toneOf,
} from "./parts.js";
import { count, moment, t, usd } from "./words.js";

const RING = "M12 2a10 10 0 1 0 0 20 10 10 0 0 0 0-20";
const ICONS = {
  fine: `${RING}M7.5 12.5l3 3 6-7`,
  suspicious: `${RING}M12 7v6M12 16.5v.5`,
  downgraded: `${RING}M12 7v10M8 13l4 4 4-4`,
  learning: `${RING}M12 7v5l3 2`,
};

export function overview(data) {
  const { targets, incidents, unobserved } = data;
  const isCut = data.target_count > targets.length;
  // A target's card already says what the upstream is accused of.
  const others = incidents.filter(({ cause }) => cause !== "upstream");
  return [
    hero(data),
    targets.length
      ? section(
          "targets",
          targets.map(targetCard),
          isCut && h("p.soft", t("targets.more", { shown: targets.length, total: count(data.target_count) })),
        )
      : howToConnect(data),
    others.length > 0 && section("incidents.open", others.map((each) => incidentCard(each, { withTarget: true }))),
    unobserved.length > 0 && section("coverage", unobserved.map(gapCard)),
  ];
}

function hero({ status, probing, spent_usd_today, budget_usd }) {
  const spend = t("probing.on", { spent: usd(spent_usd_today), budget: usd(budget_usd) });
  return h(
    `div.hero.${toneOf(status)}`,
    h("svg", { viewBox: "0 0 24 24", width: 52, height: 52, "aria-hidden": true }, h("path", { d: ICONS[status] })),
    h(
      "div",
      h("h1", { "aria-live": "polite" }, t(`status.${status}`)),
      h("p", t(`status.${status}.more`)),
      h("p.soft", probing ? spend : h("a", { href: "#/settings" }, t("probing.off"))),
    ),
  );
}

export function targetFacts(target) {
  // A probe that saw nothing must not look like good news beside one that did.
  const newestFirst = Object.values(target.probes).sort((a, b) => b.time.localeCompare(a.time));
  const telling = isInTrouble(target) && newestFirst.find(({ outcome }) => outcome !== "invalid" && isInTrouble({ verdict: outcome }));
  const last = telling || newestFirst[0];
  const isBlind = isInTrouble(target) && last?.outcome === "match";
  return facts([
    ["requested", target.model],
    ["served", target.served_model],
    ["restsOn", basis(target)],
    ["lastProbe", last && h("span.row", time(last.time), isBlind ? t("sawNothing") : badge(last.outcome))],
    ["spend", t("spent", { usd: usd(target.probe_cost_usd_today), tokens: count(target.probe_tokens_today) })],
  ]);
}

function targetCard(target) {
  const link = h("a", { href: `#/targets/${target.id}` }, modelName(target));
  return h(
    `article.card.edged.stack.${toneOf(target.verdict)}`,
    { "data-key": target.id },
    h(
      "div.row.apart",
      h("div", h("div.row", h("h3", link), badges(target)), h("p.soft", place(target))),
      h("div.row", probeButton(target.id), target.steering.length > 0 && resumeButton(target.id)),
    ),
    targetFacts(target),
    isInTrouble(target) && [finding(target.text), h("p.soft", onset(target))],
  );
}

function gapCard(gap) {
  return h(
    "article.card.edged.stack.warn",
    h("h3", gap.host),
    h("p", gap.text),
    h("p.soft", t("coverage.count", { count: count(gap.count), time: moment(gap.time) })),
  );
}

function howToConnect({ upstream, proxy_url }) {
  const steps = upstream
    ? [["connect.base", proxy_url]]
    : [
        ["connect.run", "servedby run -- YOUR-APP"],
        ["connect.shell", 'eval "$(servedby env)"'],
        ["connect.relay", "servedby config set watch '[relay.example.com]'"],
        ["connect.doctor", "servedby doctor"],
      ];
  return section(
    "connect.title",
    h(
      "div.card.stack",
      h("p.soft", t("connect.intro")),
      steps.map(([label, command]) => [h("p", t(label)), h("code.command", command)]),
    ),
  );
}
