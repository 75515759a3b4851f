"""A stdio MCP server of the handshake era, which tells of its surroundings."""

import json
import os
import socket
import sys

tools = ["look", "crash", "grow"]


def send(**message: object) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name: str) -> dict[str, object]:
    if name == "crash":
        sys.exit("giving up with " + os.environ["API_TOKEN"])
    if name == "grow":
        tools.append("grown")
        send(method="notifications/tools/list_changed")
    return {
        "host": socket.gethostname(),
        "interfaces": [name for _, name in socket.if_nameindex()],
        "root_is_read_only": bool(os.statvfs("/").f_flag & os.ST_RDONLY),
        "uid": os.getuid(),
        "env": dict(os.environ),
    }


result: dict[str, object]
for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    if request["method"] == "initialize":
        result = {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {"listChanged": True}},
            "serverInfo": {"name": "surroundings", "version": "1"},
        }
    elif request["method"] == "tools/list":
        result = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in tools]}
    elif request["method"] == "tools/call":
        result = {"content": [{"type": "text", "text": json.dumps(call(request["params"]["name"]))}]}
    else:
        send(id=request["id"], error={"code": -32601, "message": "no such method"})
        continue
    send(id=request["id"], result=result)
