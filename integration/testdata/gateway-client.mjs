// Uses a stack that runs the everything server as "demo", and prints its tools' names.
// Arguments: an MCP config whose server "dock" is that stack, and "legacy" or "modern".
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [config, era] = process.argv.slice(1);
const entry = JSON.parse(readFileSync(config)).mcpServers.dock;
const client = new Client(
  { name: "test", version: "1.0.0" },
  { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: era === "modern" ? "auto" : "legacy" } },
);
const faults = [];
client.onerror = (fault) => faults.push(fault);
client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { name: "Kiel Pilot" } }));
await client.connect(
  entry.url
    ? new StreamableHTTPClientTransport(new URL(entry.url), { requestInit: { headers: entry.headers } })
    : new StdioClientTransport(entry),
);
assert.equal(client.getNegotiatedProtocolVersion(), era === "modern" ? "2026-07-28" : "2025-11-25");

const call = (name, args, options) => client.callTool({ name: `demo__${name}`, arguments: args }, options);
const text = (result) => result.content.map((block) => block.text).join("\n");

const { tools } = await client.listTools();
const message = 'é 船 🚢\r\n\ndata: "<b>"';
assert.equal(text(await call("echo", { message })), `Echo: ${message}`);
const image = (await call("get-tiny-image", {})).content.find((block) => block.type === "image");
assert.equal(Buffer.from(image.data, "base64").toString("latin1", 1, 4), "PNG");
assert.equal(typeof (await call("get-structured-content", { location: "New York" })).structuredContent.temperature, "number");
assert.equal((await call("get-resource-reference", { resourceId: -1 })).isError, true);
assert.match(text(await call("trigger-elicitation-request", {})), /Kiel Pilot/);

// The last step is left out: the SDK drops progress that it reads together with the result.
const steps = [];
await call("trigger-long-running-operation", { duration: 0.9, steps: 3 }, { onprogress: (p) => steps.push(`${p.progress}/${p.total}`) });
assert.deepEqual(steps.slice(0, 2), ["1/3", "2/3"]);

const document = (await client.listResources()).resources.find(({ uri }) => uri.endsWith("/architecture.md"));
assert.match((await client.readResource({ uri: document.uri })).contents[0].text, /^# Everything Server/);
const template = "demo://resource/dynamic/text/{resourceId}";
assert.ok((await client.listResourceTemplates()).resourceTemplates.some(({ uriTemplate }) => uriTemplate === template));
assert.match((await client.readResource({ uri: template.replace("{resourceId}", 7) })).contents[0].text, /^Resource 7:/);

assert.deepEqual(
  (await client.listPrompts()).prompts.map(({ name }) => name).sort(),
  ["demo__args-prompt", "demo__completable-prompt", "demo__resource-prompt", "demo__simple-prompt"],
);
const prompt = await client.getPrompt({ name: "demo__args-prompt", arguments: { city: "Kiel" } });
assert.match(prompt.messages[0].content.text, /weather in Kiel/);
const { completion } = await client.complete({
  ref: { type: "ref/prompt", name: "demo__completable-prompt" },
  argument: { name: "department", value: "Eng" },
});
assert.deepEqual(completion.values, ["Engineering"]);

assert.deepEqual(faults.filter((fault) => !fault.message.includes("progress notification for an unknown token")), []);
await client.close();
console.log(tools.map(({ name }) => name).join("\n"));
