"""The MCP server of the plugin {{id}}.

A tool gets its arguments as a dict. It returns text, or any value that JSON can
hold. An exception reaches the caller as the tool's error.
"""

import json
import sys

TOOLS = {}


def tool(definition):
    def register(run):
        TOOLS[definition["name"]] = (definition, run)
        return run

    return register


{{tools}}# The protocol: one JSON-RPC message per line. Nothing below needs to change.


class RpcError(Exception):
    """Takes a JSON-RPC error code and a message."""


def type_of(value):
    if isinstance(value, float):
        return "integer" if value.is_integer() else "number"
    names = {bool: "boolean", int: "integer", str: "string", list: "array", dict: "object"}
    return names.get(type(value), "null")


def faults_of(value, schema, path):
    """Where a value breaks its schema's type, enum, minimum, maximum, required, properties,
    additionalProperties or items. Any other rule is for the tool to check."""
    if schema is False:
        yield f"{path} is not allowed"
    if not isinstance(schema, dict):
        return
    kind = type_of(value)
    types = schema.get("type", kind)
    types = types if isinstance(types, list) else [types]
    if kind not in types and not (kind == "integer" and "number" in types):
        yield f"{path} must be of type {' or '.join(types)}"
    if "enum" in schema and not any(type_of(c) == kind and c == value for c in schema["enum"]):
        yield f"{path} must be one of {json.dumps(schema['enum'])}"
    if kind in ("integer", "number"):
        if value < schema.get("minimum", value):
            yield f"{path} must be at least {schema['minimum']}"
        if value > schema.get("maximum", value):
            yield f"{path} must be at most {schema['maximum']}"
    if kind == "array" and "prefixItems" not in schema:
        for index, item in enumerate(value):
            yield from faults_of(item, schema.get("items"), f"{path}[{index}]")
    if kind != "object":
        return
    required = schema.get("required")
    for key in required if isinstance(required, list) else []:
        if key not in value:
            yield f"{path}.{key} is required"
    others = "patternProperties" in schema or schema.get("additionalProperties")
    for key, item in value.items():
        yield from faults_of(item, schema.get("properties", {}).get(key, others), f"{path}.{key}")


def call_tool(name, args):
    if not isinstance(name, str) or name not in TOOLS:
        raise RpcError(-32602, f"Unknown tool: {name}")
    definition, run = TOOLS[name]
    fault = next(faults_of(args, definition["inputSchema"], "arguments"), None)
    if fault:
        raise RpcError(-32602, f"Invalid arguments for {name}: {fault}")
    try:
        value = run(args)
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return {"content": [{"type": "text", "text": text}]}
    except Exception as error:
        text = f"{type(error).__name__}: {error}"
        return {"content": [{"type": "text", "text": text}], "isError": True}


def answer(method, params):
    if method == "initialize":
        return {
            "protocolVersion": "2024-11-05",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "{{id}}", "version": "0.1.0"},
        }
    if method == "ping":
        return {}
    if method == "tools/list":
        return {"tools": [definition for definition, _ in TOOLS.values()]}
    if method == "tools/call":
        args = params.get("arguments")
        return call_tool(params.get("name"), {} if args is None else args)
    raise RpcError(-32601, f"Unknown method: {method}")


def reply_to(line):
    try:
        request = json.loads(line)
    except ValueError:
        return {"id": None, "error": {"code": -32700, "message": "Parse error"}}
    if not isinstance(request, dict):
        return {"id": None, "error": {"code": -32600, "message": "Invalid request"}}
    if "id" not in request:
        return None
    params = request.get("params")
    try:
        result = answer(request.get("method"), params if isinstance(params, dict) else {})
        return {"id": request["id"], "result": result}
    except RpcError as error:
        code, message = error.args
        return {"id": request["id"], "error": {"code": code, "message": message}}
    except Exception as error:
        return {"id": request["id"], "error": {"code": -32603, "message": str(error)}}


def main():
    # Standard output carries the protocol, so print() in a tool goes to standard error.
    protocol, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin.buffer:
        reply = line.strip() and reply_to(line)
        if reply:
            print(json.dumps({"jsonrpc": "2.0", **reply}), file=protocol, flush=True)


if __name__ == "__main__":
    main()
