// Is anything wrong, and where?

import { allowButton, probeButton, resumeButton } from "./buttons.js";
import { h } from "./dom.js";
import { concernLine, hero, headline, targetFacts } from "./hero.js";
import {
  badges, canBeProbed, finding, incidentCard, isInTrouble, modelName, needsAttention, onset, place, section,
  targetTone, toneOf,
} from "./parts.js";
import { count, moment, t, usd } from "./words.js";

export function overview(data) {
  const { targets, incidents, unobserved } = data;
  const isCut = data.target_count > targets.length;
  // A target's card already says what the upstream is accused of.
  const others = incidents.filter(({ cause }) => cause !== "upstream");
  return [
    answer(data),
    targets.length
      ? section(
          "targets",
          targets.map((each) => targetCard(each, others.find((incident) => isOf(each, incident) && needsAttention(incident)))),
          isCut && h("p.soft", t("targets.more", { shown: targets.length, total: count(data.target_count) })),
        )
      : howToConnect(data),
    others.length > 0 && section("incidents.open", others.map((each) => incidentCard(each, { withTarget: true }))),
    unobserved.length > 0 && section("coverage", unobserved.map(gapCard)),
  ];
}

const isOf = (target, incident) => ["host", "model", "account"].every((key) => target[key] === incident[key]);

// The targets come worst first, so the first one speaks for all.
function answer({ status, targets, incidents, concern: concernId, probing, spent_usd_today, budget_usd }) {
  const spend = t("probing.on", { spent: usd(spent_usd_today), budget: usd(budget_usd) });
  const aboutProbes = h("p.soft", probing ? spend : h("a", { href: "#/settings" }, t("probing.off")));
  const [worst, ...others] = targets;
  if (!worst || !isInTrouble(worst)) {
    const concern = incidents.find(({ id }) => id === concernId);
    if (concern) return hero("warn", t("status.concern"), aboutConcern(concern, targets), aboutProbes);
    return hero(toneOf(status), t(`status.${status}`), h("p", t(`status.${status}.more`)), aboutProbes);
  }
  const alsoWrong = others.filter(isInTrouble).length;
  return hero(
    targetTone(worst),
    t(`word.${worst.verdict}`),
    h("p.lead", headline(worst)),
    h("p", onset(worst)),
    h("p", h("a", { href: `#/targets/${worst.id}` }, t("status.next"))),
    alsoWrong > 0 && h("p.soft", t("status.others", { n: count(alsoWrong) })),
    aboutProbes,
  );
}

function aboutConcern(incident, targets) {
  const target = targets.find((each) => isOf(each, incident));
  return [
    h("p.lead", concernLine(incident)),
    h("p", `${t(`cause.${incident.cause}`)} · ${onset(incident)}`),
    target && h("p", h("a", { href: `#/targets/${target.id}` }, t("status.next"))),
  ];
}

function targetCard(target, concern) {
  const link = h("a", { href: `#/targets/${target.id}` }, modelName(target));
  return h(
    `article.card.edged.stack.${concern && !isInTrouble(target) ? "warn" : targetTone(target)}`,
    { "data-key": target.id },
    h(
      "div.row.apart",
      h("div", h("div.row", h("h3", link), badges(target)), h("p.soft", place(target))),
      h(
        "div.row",
        canBeProbed(target) && probeButton(target.id),
        target.substitutes.length === 1 && allowButton(target, target.substitutes[0]),
        target.steering.length > 0 && resumeButton(target.id),
      ),
    ),
    isInTrouble(target) && h("div", finding(target.text), h("p.soft", onset(target))),
    concern && h("p", concernLine(concern)),
    targetFacts(target),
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
