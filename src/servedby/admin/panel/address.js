// A page's choices stand in the address, so that they survive a reload and the Back button.

export function choices() {
  return Object.fromEntries(new URLSearchParams(location.hash.split("?")[1]));
}

// Empty values are left out.
export function withQuery(path, values) {
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value != null && value !== ""));
  return query.size ? `${path}?${query}` : path;
}

export function addressWith(changes) {
  return withQuery(location.hash.split("?")[0], { ...choices(), ...changes });
}

let timer;

// The page stays as it is, with its focus, until the new answer comes.
export function choose(changes, { waitMs = 0 } = {}) {
  history.replaceState(null, "", addressWith(changes));
  clearTimeout(timer);
  timer = setTimeout(() => dispatchEvent(new Event("stale")), waitMs);
}
