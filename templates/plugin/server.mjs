// The MCP server of the plugin {{id}}.
//
// A tool gets its arguments as an object. It returns text, or any value that JSON can
// hold. What it throws reaches the caller as the tool's error.

// Standard output carries the protocol, so console.log in a tool goes to standard error.
globalThis.console = new console.Console(process.stderr);

const tools = new Map();

function tool(definition, run) {
  tools.set(definition.name, { definition, run });
}

{{tools}}// The protocol: one JSON-RPC message per line. Nothing below needs to change.

const failure = (code, message) => ({ error: { code, message } });

async function callTool(name, args) {
  if (!tools.has(name)) return failure(-32601, `Unknown tool: ${name}`);
  try {
    const value = await tools.get(name).run(args);
    const text = typeof value === "string" ? value : JSON.stringify(value ?? null);
    return { result: { content: [{ type: "text", text }] } };
  } catch (error) {
    return { result: { content: [{ type: "text", text: String(error) }], isError: true } };
  }
}

function answer({ method, params }) {
  switch (method) {
    case "initialize":
      return {
        result: {
          protocolVersion: "2024-11-05",
          capabilities: { tools: {} },
          serverInfo: { name: "{{id}}", version: "0.1.0" },
        },
      };
    case "ping":
      return { result: {} };
    case "tools/list":
      return { result: { tools: [...tools.values()].map(({ definition }) => definition) } };
    case "tools/call":
      return callTool(params?.name, params?.arguments ?? {});
    default:
      return failure(-32601, `Unknown method: ${method}`);
  }
}

function send(id, reply) {
  process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", id, ...reply })}\n`);
}

async function handle(line) {
  let request;
  try {
    request = JSON.parse(line);
  } catch {
    return send(null, failure(-32700, "Parse error"));
  }
  if (request?.constructor !== Object) return send(null, failure(-32600, "Invalid request"));
  if ("id" in request) send(request.id, await answer(request));
}

let unfinished = "";
for await (const chunk of process.stdin.setEncoding("utf8")) {
  const lines = (unfinished + chunk).split("\n");
  unfinished = lines.pop();
  for (const line of lines) if (line.trim()) void handle(line);
}
if (unfinished.trim()) await handle(unfinished);
