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
  const options = { host: bare(proxy.hostname), port: proxy.port, headers, agent: false };
  http
    .request({ ...options, method: "CONNECT", path: authority })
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

function routeAgents(proxy) {
  const { createConnection } = https.Agent.prototype;
  https.Agent.prototype.createConnection = function (options, callback, ...rest) {
    const hasOwnWay = options?.socket || options?.socketPath || this.options.proxyEnv;
    if (hasOwnWay || typeof options !== "object" || typeof callback !== "function") {
      return createConnection.call(this, options, callback, ...rest);
    }
    open(proxy, options.host, options.port, (error, socket) => {
      callback(error, socket && createConnection.call(this, { ...options, socket }));
    });
  };
}

// `ws` connects without an agent, unless it is given one.
function routeWebSockets() {
  const { request } = https;
  https.request = function (options, ...rest) {
    if (options?.headers?.Upgrade === "websocket" && options.createConnection && !options.agent) {
      options = { ...options, createConnection: undefined, agent: new https.Agent() };
    }
    return request.call(this, options, ...rest);
  };
}

const address = process.env.https_proxy || process.env.HTTPS_PROXY || "";
if (address.startsWith("http://")) {
  const proxy = new URL(address);
  routeFetch(proxy);
  routeAgents(proxy);
  routeWebSockets();
}
