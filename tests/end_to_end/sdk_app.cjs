// Knows nothing of proxies. It calls each official SDK, and opens a socket as OpenAI's does.
const { OpenAI } = require("openai");
const { Anthropic } = require("@anthropic-ai/sdk");
const { GoogleGenAI } = require("@google/genai");
const WebSocket = require("ws");

async function main(url) {
  const messages = [{ role: "user", content: "Hello" }];
  const openai = new OpenAI({ baseURL: `${url}/v1`, apiKey: "dummy" });
  const stream = await openai.chat.completions.create({ model: "gpt-4o", messages, stream: true });
  for await (const chunk of stream) process.stdout.write(chunk.choices[0]?.delta.content ?? "");

  const anthropic = new Anthropic({ baseURL: url, apiKey: "dummy" });
  await anthropic.messages.create({ model: "claude-sonnet-5", max_tokens: 9, messages });

  const google = new GoogleGenAI({ apiKey: "dummy", httpOptions: { baseUrl: url } });
  await google.models.generateContent({ model: "gemini-3-pro", contents: "Hello" });

  const socket = new WebSocket(`${url.replace("http", "ws")}/v1/responses`);
  socket.on("open", () => socket.send('{"type": "response.create", "model": "gpt-5"}'));
  socket.on("message", (data) => JSON.parse(data).type === "response.completed" && socket.close());
}

main(process.argv[2]);
