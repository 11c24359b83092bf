// An MCP server that notes each execution of "record" in the workspace before it
// answers or dies. The tool "life" says which start of the server this is.
const life = require("crypto").randomUUID();
const tools = {
  life: () => life,
  record: ({ n, text, fail }) => {
    require("fs").appendFileSync("/workspace/ran", `${n}\n`);
    if (fail) process.kill(process.pid, "SIGKILL");
    return `ran ${n}: ${text}`;
  },
};
const answers = {
  initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "recorder", version: "1" } }),
  "tools/list": () => ({ tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" } })) }),
  "tools/call": (call) => ({ content: [{ type: "text", text: tools[call.name](call.arguments) }] }),
};
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: answers[method]?.(params) ?? {} }));
});
