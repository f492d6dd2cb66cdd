// The reader's language, and how values read in it.

import catalogue from "./catalogue.js";
import en from "./words_en.js";
import zh from "./words_zh.js";

// The server chooses, by the config and by what the browser asks for.
const isChinese = catalogue.language === "zh";
const words = { ...(isChinese ? zh : en), ...catalogue.words };
export const language = isChinese ? "zh-CN" : (navigator.languages.find((tag) => /^en\b/i.test(tag)) ?? "en");
export const privacy = { hidesTitles: false };

export function has(key) {
  return Object.hasOwn(words, key);
}

// A word that a later release adds reads as the API spells it. `{n|turn|turns}` follows `n`.
export function t(key, values = {}) {
  const text = words[key] ?? en[key] ?? key.split(".").at(-1).replaceAll("_", " ");
  return text.replace(/\{(\w+)(?:\|([^|}]*)\|([^|}]*))?\}/g, (_, name, one, many) =>
    one === undefined ? (values[name] ?? "") : String(values[name]) === "1" ? one : many,
  );
}

// Accounts and conversations are named by twelve hexadecimal digits, in summaries too.
export function masked(text) {
  return privacy.hidesTitles ? text?.replace(/\b[0-9a-f]{12}\b/g, "••••••") : text;
}

function formatter(options) {
  const format = new Intl.NumberFormat(language, options);
  return (value) => (value == null ? "–" : format.format(value));
}

export const count = formatter({ maximumFractionDigits: 0 });
export const percent = formatter({ style: "percent" });
export const decimal = formatter({ maximumFractionDigits: 2 });
export const seconds = formatter({ style: "unit", unit: "second", unitDisplay: "narrow", maximumSignificantDigits: 3 });
const dollars = { style: "currency", currency: "USD", currencyDisplay: "narrowSymbol" };
const [cents, fractions] = [formatter(dollars), formatter({ ...dollars, maximumSignificantDigits: 2 })];
export const usd = (value) => (value > 0 && value < 0.1 ? fractions : cents)(value);

export function moment(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  const rest = isToday ? { second: "2-digit" } : { month: "short", day: "numeric" };
  return date.toLocaleString(language, { hour: "2-digit", minute: "2-digit", hourCycle: "h23", ...rest });
}
