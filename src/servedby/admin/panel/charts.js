// Charts in SVG. Positions across are percentages, so that they fit any width with text unscaled.

import { h } from "./dom.js";
import { moment, t } from "./words.js";

const PLOT_HEIGHT = 150;
const AXIS_HEIGHT = 24;
const MAX_DOTS = 12;

export function legend(series) {
  return h("div.row.soft", series.map(({ label, colour }) => h(`span.key.series-${colour}`, label)));
}

// A series has a `label`, a `colour`, and `points` of a time and a value. `spans` are shaded.
export function lineChart({ title, series, ticks, format, alarmAt, spans = [] }) {
  const times = series.flatMap(({ points }) => points.map(([time]) => time));
  const [start, end] = [Math.min(...times), Math.max(...times)];
  const x = (time) => (end > start ? Math.min(Math.max((time - start) / (end - start), 0), 1) * 100 : 50);
  const y = (value) => PLOT_HEIGHT * (1 - Math.min(value / ticks.at(-1), 1));
  const across = (spec, value) => h(spec, { x2: "100%", y1: y(value), y2: y(value) });
  const shade = ([from, to]) =>
    h("rect.span", { x: `${x(from)}%`, width: `${Math.max(x(to) - x(from), 0.4)}%`, height: PLOT_HEIGHT });
  const line = ({ points, colour }) =>
    h(`polyline.series-${colour}`, { points: points.map(([time, value]) => [x(time), y(value)]).join(" ") });
  const dots = ({ points, colour, label }) =>
    points.slice(points.length > MAX_DOTS ? -1 : 0).map(([time, value]) =>
      h(
        `circle.series-${colour}`,
        { cx: `${x(time)}%`, cy: y(value), r: 3 },
        h("title", `${label}, ${moment(time)}: ${format(value)}`),
      ),
    );
  const latest = series.map(({ label, points }) => `${label} ${format(points.at(-1)[1])}`);
  const firstOnTop = [...series].reverse();
  const chart = h(
    "svg.chart",
    { height: PLOT_HEIGHT + AXIS_HEIGHT, role: "img", "aria-label": `${title}: ${latest.join(", ")}` },
    spans.filter(([from, to]) => to >= start && from <= end).map(shade),
    ticks.map((value) => [
      across("line.gridline", value),
      h("text", { x: -8, y: y(value) + 4, "text-anchor": "end" }, format(value)),
    ]),
    alarmAt && [across("line.alarm", alarmAt), h("text.alarm-label", { x: 4, y: y(alarmAt) - 5 }, t("chart.alarm"))],
    h("svg", { height: PLOT_HEIGHT, viewBox: `0 0 100 ${PLOT_HEIGHT}`, preserveAspectRatio: "none" }, firstOnTop.map(line)),
    firstOnTop.map(dots),
    h("text", { y: PLOT_HEIGHT + 18 }, moment(start)),
    h("text", { x: "100%", y: PLOT_HEIGHT + 18, "text-anchor": "end" }, moment(end)),
  );
  return h("div.plot", chart);
}

// A row has a `label`, and one value for each of `colours`, unless it has a `colour` of its own.
export function barChart(rows, { format, colours = [1], highest }) {
  const full = highest ?? (Math.max(...rows.flatMap(({ values }) => values)) || 1);
  const height = 14 / colours.length;
  const bar = (colour) => (value, index) => {
    const box = { y: index * height, height: height - 1, rx: 2 };
    return [
      h("rect.track", { ...box, width: "100%" }),
      h(`rect.bar.series-${colour ?? colours[index]}`, { ...box, width: `${(100 * value) / full}%` }),
    ];
  };
  return h(
    "div.bars",
    rows.map(({ label, values, colour }) => [
      h("span", label),
      h("svg.chart", { height: 14, "aria-hidden": true }, values.map(bar(colour))),
      h("span", values.map(format).join(" → ")),
    ]),
  );
}

export function figure(title, ...content) {
  return h("figure.card.stack", h("figcaption", h("h2", t(title))), content);
}
