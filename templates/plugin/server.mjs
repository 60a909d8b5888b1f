// The MCP server of the plugin {{id}}.
//
// A tool gets its arguments as an object. It returns text, or any value that JSON can
// hold. What it throws reaches the caller as the tool's error.

import { isDeepStrictEqual } from "node:util";

// Standard output carries the protocol, so console.log in a tool goes to standard error.
globalThis.console = new console.Console(process.stderr);

const tools = new Map();

function tool(definition, run) {
  tools.set(definition.name, { definition, run });
}

{{tools}}// The protocol: one JSON-RPC message per line. Nothing below needs to change.

const failure = (code, message) => ({ error: { code, message } });

function typeOf(value) {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  return Number.isInteger(value) ? "integer" : typeof value;
}

// Where a value breaks its schema's type, enum, minimum, maximum, required, properties,
// additionalProperties or items. Any other rule is for the tool to check.
function* faultsOf(value, schema, path) {
  if (schema === false) yield `${path} is not allowed`;
  if (typeOf(schema) !== "object") return;
  const type = typeOf(value);
  const types = [schema.type ?? type].flat();
  if (!types.includes(type) && !(type === "integer" && types.includes("number"))) {
    yield `${path} must be of type ${types.join(" or ")}`;
  }
  if (schema.enum && !schema.enum.some((choice) => isDeepStrictEqual(choice, value))) {
    yield `${path} must be one of ${JSON.stringify(schema.enum)}`;
  }
  if (typeof value === "number") {
    if (value < (schema.minimum ?? value)) yield `${path} must be at least ${schema.minimum}`;
    if (value > (schema.maximum ?? value)) yield `${path} must be at most ${schema.maximum}`;
  }
  if (type === "array" && !schema.prefixItems) {
    for (const [index, item] of value.entries()) yield* faultsOf(item, schema.items, `${path}[${index}]`);
  }
  if (type !== "object") return;
  for (const key of Array.isArray(schema.required) ? schema.required : []) {
    if (!Object.hasOwn(value, key)) yield `${path}.${key} is required`;
  }
  const properties = schema.properties ?? {};
  const others = schema.patternProperties ? true : schema.additionalProperties;
  for (const [key, item] of Object.entries(value)) {
    yield* faultsOf(item, Object.hasOwn(properties, key) ? properties[key] : others, `${path}.${key}`);
  }
}

async function callTool(name, args) {
  if (!tools.has(name)) return failure(-32602, `Unknown tool: ${name}`);
  const [fault] = faultsOf(args, tools.get(name).definition.inputSchema, "arguments");
  if (fault) return failure(-32602, `Invalid arguments for ${name}: ${fault}`);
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
  if (!("id" in request)) return;
  try {
    send(request.id, await answer(request));
  } catch (error) {
    send(request.id, failure(-32603, String(error)));
  }
}

let unfinished = "";
for await (const chunk of process.stdin.setEncoding("utf8")) {
  const lines = (unfinished + chunk).split("\n");
  unfinished = lines.pop();
  for (const line of lines) if (line.trim()) void handle(line);
}
if (unfinished.trim()) await handle(unfinished);
