// The JSON API. Addresses are relative, so that the panel also works under a path.

import catalogue from "./catalogue.js";

export class Refusal extends Error {
  constructor({ error, message }) {
    super(message);
    this.code = error;
  }
}

export function useToken(token) {
  sessionStorage.setItem("token", token);
}

export function hasToken() {
  return Boolean(sessionStorage.getItem("token"));
}

export async function send(path, body) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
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

export async function call(path, body) {
  return (await send(path, body)).json();
}
