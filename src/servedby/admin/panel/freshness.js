// Whether what the page shows is still true. A frozen server accepts connections and never
// answers, so silence counts as much as a failure.

import { h } from "./dom.js";
import { problemText } from "./notice.js";
import { moment, t } from "./words.js";

const PATIENCE_MS = 6000;
const PROXY_PATIENCE_S = 10;

let timer, isOverdue, isProxySilent, failure, goodAt;

// The wait runs from the first request that has had no answer, however many follow it.
export function noteRequest(onOverdue) {
  timer ??= setTimeout(() => {
    isOverdue = true;
    onOverdue();
  }, PATIENCE_MS);
}

export function noteProgress() {
  timer = clearTimeout(timer);
}

export function noteAnswer(answer) {
  noteProgress();
  isOverdue = false;
  const isFailure = answer instanceof Error && !["needs_token", "not_found"].includes(answer.code);
  failure = isFailure ? answer : undefined;
  isProxySilent = answer.proxy_silent_s > PROXY_PATIENCE_S;
  if (!isFailure) goodAt = Date.now() - (isProxySilent ? 1000 * answer.proxy_silent_s : 0);
}

export const isStale = () => Boolean(isOverdue || isProxySilent || failure);

export function staleWarning() {
  if (!isStale()) return null;
  const why = failure?.code ? problemText(failure) : t(isProxySilent ? "stale.proxy" : "error.offline");
  return h(
    "div.card.edged.stack.warn",
    { role: "alert" },
    h("h2", t("stale")),
    h("p", why),
    goodAt && h("p.soft", t("stale.since", { time: moment(goodAt) })),
  );
}
