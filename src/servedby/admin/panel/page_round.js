// What did this probe ask, and how do the answers differ from the usual ones?

import { barChart, legend } from "./charts.js";
import { h } from "./dom.js";
import { finding, hasMissed, modelName, outcomeBadge, retryButton, roundTone, section } from "./parts.js";
import { THEN_AND_NOW, candidates, contrasts } from "./pictures.js";
import { count, decimal, moment, percent, t } from "./words.js";

const MAX_PROMPT_CHARS = 700;
const MAX_ANSWER_CHARS = 300;
const OPEN_UP_TO = 8;

const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 80)} … ${text.slice(-75)}` : text);

export function round(data) {
  const unusual = data.turns.filter((turn) => turn.stands_out);
  const rest = data.turns.filter((turn) => !turn.stands_out);
  const link = h("a", { href: `#/targets/${data.target_id}` }, modelName(data));
  const retry = retryButton(data.target_id, data);
  const restTitle = t(unusual.length ? "round.rest" : "round.all", { n: count(rest.length) });
  return [
    h(
      `div.card.edged.stack.${roundTone(data, data.target_since)}`,
      h("div.row", h("h1", t(`probe.${data.probe}`)), outcomeBadge(data, data.target_since), retry),
      h("p.soft", link, ` · ${data.host} · ${moment(data.time)} · ${data.id}`),
      finding(data.text),
      hasMissed(data, data.target_since) && h("p", t("round.missed")),
      contrasts(data.contrasts),
      data.change_score != null && h("p.soft", t("round.score", { score: decimal(data.change_score) })),
    ),
    candidates(data.candidates),
    unusual.length > 0 &&
      section("round.unusual", h("p.soft", t("round.unusual.more")), h("div.card.turns", unusual.map(turnRow))),
    rest.length > 0 &&
      h(
        "details",
        { "data-key": data.id, open: rest.length <= OPEN_UP_TO || !unusual.length ? "" : null },
        h("summary", restTitle),
        h("div.card.turns", rest.map(turnRow)),
      ),
  ];
}

function turnRow({ prompt, answer, reading, usual, usual_answer: usualAnswer, odds }) {
  // A one-word answer is its own reading.
  const side = (label, read, said) =>
    h("div", h("p.soft", t(label)), h("p", read), said && said !== read && h("blockquote", shortened(said, MAX_ANSWER_CHARS)));
  return h(
    "div.turn",
    h("div", h("p.soft", t("round.asked")), h("p.quoted", shortened(prompt, MAX_PROMPT_CHARS))),
    usual && side("round.usual", usual, usualAnswer),
    side("round.answered", reading, answer),
    odds.length > 0 && oddsChart(odds, Boolean(usual)),
  );
}

function oddsChart(odds, hasUsual) {
  const from = hasUsual ? 0 : 1;
  const rows = odds.map(({ token, before, after }) => ({ label: JSON.stringify(token), values: [before, after].slice(from) }));
  const keys = ["round.usual", "round.answered"].map((label, side) => ({ label: t(label), colour: THEN_AND_NOW[side] }));
  return h("div.stack.odds", barChart(rows, { format: percent, colours: THEN_AND_NOW.slice(from) }), legend(keys.slice(from)));
}
