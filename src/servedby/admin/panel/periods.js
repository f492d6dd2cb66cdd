// Periods by the reader's own clock and calendar, and the control that chooses one.

import { choices, choose } from "./address.js";
import { h } from "./dom.js";
import { language, t } from "./words.js";

const HOUR_MS = 3_600_000;

// By the calendar, since a day on which the clocks change does not have 24 hours.
function day(offset, hour = 0) {
  const now = new Date();
  return new Date(now.getFullYear(), now.getMonth(), now.getDate() + offset, hour);
}

const PERIODS = {
  any: () => [new Date(0), null],
  hour: () => [new Date(Date.now() - HOUR_MS), day(1)],
  morning: () => [day(0), day(0, 12)],
  today: () => [day(0), day(1)],
  yesterday: () => [day(-1), day(0)],
  week: () => [day(-6), day(1)],
  weekAgo: () => [day(-7), day(-6)],
  pastWeek: () => [day(-7), day(0)],
  weekBefore: () => [day(-13), day(-6)],
  pastMonth: () => [day(-30), day(0)],
};

const asField = (date) => new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
const isMoment = (text) => /^(19[7-9]|[23]\d\d)\d-\d\d-\d\dT\d\d:\d\d$/.test(text) && !Number.isNaN(Date.parse(text));

// `key` is its name in the address. It offers `names`, the first by default, and any two moments.
export function periodChoice(key, names) {
  function chosen() {
    const value = choices()[key] ?? "";
    const ends = value.split("_");
    if (ends.length === 2 && ends.every(isMoment)) return { name: "custom", ends: ends.map((end) => new Date(end)) };
    const name = names.includes(value) ? value : names[0];
    return { name, ends: PERIODS[name]() };
  }

  function seconds() {
    const [since, until] = chosen().ends.map((end) => end && Math.max(Math.floor(end / 1000), 0));
    return { since, until: until && Math.max(since, until) };
  }

  // `resets` are other choices that a new period makes void.
  function control(label, resets = {}) {
    const { name, ends } = chosen();
    const fields = (ends[1] ? ends : PERIODS.today()).map(asField);
    const pick = ({ target }) => choose({ ...resets, [key]: target.value === "custom" ? fields.join("_") : target.value });
    const end = (side, index) => {
      const onchange = ({ target }) =>
        isMoment(target.value) && choose({ ...resets, [key]: chosen().ends.map(asField).with(index, target.value).join("_") });
      return h("input", { type: "datetime-local", value: fields[index], "aria-label": `${t(label)}: ${t(side)}`, onchange });
    };
    const option = (each) => h("option", { value: each, selected: each === name }, t(`period.${each}`));
    return h(
      "div.choice",
      h("label", { for: key }, t(label)),
      h("select", { id: key, onchange: pick }, [...names, "custom"].map(option)),
      name === "custom" && ["period.from", "period.to"].map(end),
    );
  }

  return { seconds, control };
}

const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
export const clock = (time) => new Date(time).toLocaleTimeString(language, CLOCK);
export const timeZone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;

export function dayName(time) {
  const date = new Date(time);
  const named = { today: day(0), yesterday: day(-1) };
  const name = Object.keys(named).find((each) => named[each].toDateString() === date.toDateString());
  return name ? t(`period.${name}`) : date.toLocaleDateString(language, { weekday: "short", month: "short", day: "numeric" });
}

export function span({ since, until }) {
  const text = (time) => new Date(time).toLocaleString(language, { month: "short", day: "numeric", ...CLOCK });
  const isRunning = new Date(since) < new Date() && new Date() < new Date(until);
  return t(isRunning ? "period.running" : "period.span", { start: text(since), end: text(until) });
}
