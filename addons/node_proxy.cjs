// Preloaded through NODE_OPTIONS by `servedby run` and `servedby env`. Node 20's fetch ignores
// HTTPS_PROXY, and so do SDKs' own agents and the `ws` package on every version.
"use strict";

const http = require("node:http");
const https = require("node:https");
const net = require("node:net");
const tls = require("node:tls");

const DISPATCHER = Symbol.for("undici.globalDispatcher.1");

function isExempt(host, port) {
  const entries = (process.env.no_proxy || process.env.NO_PROXY || "").toLowerCase();
  return entries.split(/[\s,]+/).some((entry) => {
    const name = entry.replace(/^\*?\./, "");
    const matches = (text) => text === name || text.endsWith(`.${name}`);
    return entry === "*" || (entry !== "" && [host, `${host}:${port}`].some(matches));
  });
}

// Calls back with a socket to the host: through the proxy, unless NO_PROXY lists it.
function open(proxy, host, port, callback) {
  if (isExempt(host.toLowerCase(), port)) {
    const socket = net.connect(port, host, () => callback(null, socket.off("error", callback)));
    return socket.once("error", callback);
  }
  const authority = `${net.isIPv6(host) ? `[${host}]` : host}:${port}`;
  const headers = { host: authority };
  if (proxy.username) {
    const login = decodeURIComponent(`${proxy.username}:${proxy.password}`);
    headers["proxy-authorization"] = `Basic ${Buffer.from(login).toString("base64")}`;
  }
  const createConnection = () => net.connect(proxy.port, bare(proxy.hostname));
  http
    .request({ method: "CONNECT", path: authority, headers, createConnection })
    .once("error", callback)
    .once("connect", ({ statusCode }, socket) => {
      if (statusCode === 200) return callback(null, socket.setNoDelay());
      socket.destroy();
      callback(new Error(`servedby's proxy answered ${statusCode} for ${authority}`));
    })
    .end();
}

function bare(hostname) {
  return hostname.replace(/^\[|\]$/g, "");
}

// Node does not export its fetch's Agent, but has an instance once fetch's classes are loaded.
function routeFetch(proxy) {
  if (typeof Response !== "function") return;
  new Response();
  const Agent = globalThis[DISPATCHER]?.constructor;
  if (Agent?.name !== "Agent") return; // NODE_USE_ENV_PROXY has seen to it.
  globalThis[DISPATCHER] = new Agent({
    connect({ protocol, hostname, port }, callback) {
      const host = bare(hostname);
      const isSecure = protocol === "https:";
      open(proxy, host, Number(port) || (isSecure ? 443 : 80), (error, socket) => {
        if (error || !isSecure) return callback(error, socket);
        const servername = net.isIP(host) ? undefined : host;
        const secure = tls.connect({ socket, host, servername, ALPNProtocols: ["http/1.1"] });
        secure.once("error", callback);
        secure.once("secureConnect", () => callback(null, secure.off("error", callback)));
      });
    },
  });
}

function routeAgents(proxy, { Agent }) {
  const { createConnection } = Agent.prototype;
  Agent.prototype.createConnection = function (options, callback, ...rest) {
    const knowsTheProxy = this.options.proxyEnv || `${options?.host}:${options?.port}` === proxy.host;
    const hasOwnWay = knowsTheProxy || options?.socket || options?.socketPath;
    if (hasOwnWay || typeof options !== "object" || typeof callback !== "function") {
      return createConnection.call(this, options, callback, ...rest);
    }
    open(proxy, options.host, options.port, (error, socket) => {
      if (error || Agent === http.Agent) return callback(error, socket);
      callback(null, createConnection.call(this, { ...options, socket }));
    });
  };
}

// `ws` connects without an agent, unless it is given one.
function routeWebSockets(protocol) {
  const { request, Agent } = protocol;
  protocol.request = function (options, ...rest) {
    if (options?.headers?.Upgrade === "websocket" && options.createConnection && !options.agent) {
      options = { ...options, createConnection: undefined, agent: new Agent() };
    }
    return request.call(this, options, ...rest);
  };
}

const address = process.env.https_proxy || process.env.HTTPS_PROXY || "";
if (address.startsWith("http://")) {
  const proxy = new URL(address);
  routeFetch(proxy);
  for (const protocol of [http, https]) {
    routeAgents(proxy, protocol);
    routeWebSockets(protocol);
  }
}
