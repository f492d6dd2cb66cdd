import { call } from "./api.js";
import { perform } from "./buttons.js";
import { h } from "./dom.js";
import { warn } from "./notice.js";
import { section } from "./parts.js";
import { has, t, usd } from "./words.js";

const CHOICES = {
  "probes.mode": ["auto", "nudge"],
  "probes.activity": ["turns:8", "turns:30", "10m", "30m", "2h", "off"],
  "probes.words.every": ["1h", "6h", "1d", "7d"],
  "probes.canary.every": ["6h", "1d", "7d"],
};
// What the user chose stands while it is being saved. After that, the page shows what is in force.
const chosen = new Map();

async function save(key, value) {
  try {
    const { notes } = await call("settings", { [key]: value });
    return notes[key] ? warn(h("p", notes[key])) : t("done.saved");
  } finally {
    // The next answer shows it, and until then the control must not jump back.
    addEventListener("answered", () => chosen.get(key) === value && chosen.delete(key), { once: true });
  }
}

function choiceName(choice) {
  const [n, unit] = [choice.match(/[\d.]+/)?.[0], choice.replace(/[\d.:]/g, "")];
  const key = [`choice.${choice}`, `choice.${unit}`].find(has);
  return key ? t(key, { n }) : choice;
}

export function settings({ values, notes, channels, budget_usd }) {
  function setting(key) {
    const value = chosen.get(key) ?? values[key];
    function change(to) {
      chosen.set(key, to);
      perform(`${key} ${to}`, () => save(key, to));
    }
    const control = CHOICES[key]
      ? h(
          "select",
          { name: key, onchange: ({ target }) => change(target.value) },
          [...new Set([...CHOICES[key], value])].map((each) =>
            h("option", { value: each, selected: each === value }, choiceName(each)),
          ),
        )
      : h("input", { name: key, type: "checkbox", checked: value, onchange: ({ target }) => change(target.checked) });
    const more = h("span.soft", t(`${key}.more`, { budget: usd(budget_usd) }));
    return h("label.setting", h("span", t(key), more, notes[key] && !chosen.has(key) && h("span.note.warn", notes[key])), control);
  }
  const group = (title, keys, ...more) => section(title, h("div.card.stack", keys.map(setting), more));
  const names = channels.map(({ name }) => name).join(", ");
  return [
    h("div", h("h1", t("nav.settings")), h("p.soft", t("settings.intro"))),
    group("settings.probes", ["probes.enabled", ...Object.keys(CHOICES)]),
    group(
      "settings.incidents",
      ["halt_on_mismatch", "notify_desktop", "notify_on_ok"],
      h("p.soft", t(names ? "settings.channels" : "settings.channels.none", { names })),
    ),
    group("settings.display", ["hide_titles"]),
  ];
}
