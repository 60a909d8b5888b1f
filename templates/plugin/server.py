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


def call_tool(name, args):
    if not isinstance(name, str) or name not in TOOLS:
        raise RpcError(-32601, f"Unknown tool: {name}")
    _, run = TOOLS[name]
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
        return call_tool(params.get("name"), params.get("arguments") or {})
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


def main():
    # Standard output carries the protocol, so print() in a tool goes to standard error.
    protocol, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin.buffer:
        reply = line.strip() and reply_to(line)
        if reply:
            print(json.dumps({"jsonrpc": "2.0", **reply}), file=protocol, flush=True)


if __name__ == "__main__":
    main()
