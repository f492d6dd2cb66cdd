// The JSON API. Addresses are relative, so that the panel also works under a path.

import catalogue from "./catalogue.js";

export class Refusal extends Error {
  constructor({ error, message, obstacle }) {
    super(message);
    this.code = error;
    this.obstacle = obstacle;
  }
}

export function useToken(token) {
  sessionStorage.setItem("token", token);
}

export function hasToken() {
  return Boolean(sessionStorage.getItem("token"));
}

export async function send(path, body, signal) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    signal,
    headers: {
      "Accept-Language": catalogue.language,
      "Content-Type": "application/json",
      ...(token && { Authorization: `Bearer ${token}` }),
    },
  });
  if (response.ok) return response;
  const plain = { error: response.status === 404 ? "not_found" : "failed", message: response.statusText };
  throw new Refusal(await response.json().catch(() => plain));
}

export async function call(path, body, signal) {
  return (await send(path, body, signal)).json();
}
