"""A Telegram Bot API and a model on one loopback port, and a person who talks through them.

    loopback.py serve PORT
    loopback.py say PORT TEXT    prints the reply, and saves its files in the current folder

The model does as it is told: `render MARKDOWN`, `run COMMAND`, or else it gives its own name.
"""

import base64
import json
import sys
import threading
import time
from email.parser import BytesParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

Json = dict[str, Any]

TOKEN = "1:scenario"
PERSON = {"id": 7, "is_bot": False, "first_name": "Person"}
BOT = {
    "id": 1,
    "is_bot": True,
    "first_name": "Bot",
    "username": "scenario_bot",
    "can_join_groups": False,
    "can_read_all_group_messages": False,
    "supports_inline_queries": False,
    "has_main_web_app": False,
}
PATIENCE = 600
DISCLOSURE = "is an AI system"


def message(number: int, sender: Json, text: str) -> Json:
    chat = {"id": PERSON["id"], "type": "private"}
    return {"message_id": number, "date": int(time.time()), "chat": chat, "from": sender, "text": text}


class Telegram:
    def __init__(self) -> None:
        self.changed = threading.Condition()
        # From the clock, so that the daemon takes no update after a reboot for a repeat.
        self.number = int(time.time()) % 1_000_000 * 1000
        self.updates: list[Json] = []
        self.reply: str | None = None
        self.files: dict[str, str] = {}

    def say(self, text: str) -> Json:
        with self.changed:
            self.reply, self.files = None, {}
            self.number += 1
            self.updates.append({"update_id": self.number, "message": message(self.number, PERSON, text)})
            self.changed.notify_all()
            self.changed.wait_for(lambda: self.reply is not None, PATIENCE)
            return {"reply": self.reply, "files": self.files}

    def call(self, method: str, arguments: Json) -> object:
        with self.changed:
            match method:
                case "getme":
                    return BOT
                case "getupdates":
                    offset = arguments.get("offset", 0)
                    self.updates = [update for update in self.updates if update["update_id"] >= offset]
                    self.changed.wait_for(lambda: self.updates, arguments.get("timeout", 0))
                    return list(self.updates)
                case "senddocument":
                    self.files |= arguments
                case "sendmessage" if DISCLOSURE in arguments["text"]:
                    pass
                case "sendmessage":
                    self.reply = arguments["text"]
                    self.changed.notify_all()
                case _:
                    return True
            self.number += 1
            return message(self.number, BOT, "sent")


def complete(request: Json) -> Json:
    last = request["messages"][-1]
    reply: Json = {"role": "assistant", "content": request["model"]}
    verb, _, rest = last["content"].partition(" ")
    calls = {
        "render": ("render_document", {"name": "report", "content": rest, "formats": ["pdf"]}),
        "run": ("run_shell", {"command": rest}),
    }
    if last["role"] == "tool":
        # In hex, which no formatting of the reply can alter.
        reply["content"] = " ".join(f"{byte:02x}" for byte in last["content"].encode())
    elif verb in calls:
        function = {"name": calls[verb][0], "arguments": json.dumps(calls[verb][1])}
        reply["content"] = None
        reply["tool_calls"] = [{"id": f"call{time.time_ns()}", "type": "function", "function": function}]
    finish = "tool_calls" if "tool_calls" in reply else "stop"
    return {"choices": [{"index": 0, "message": reply, "finish_reason": finish}]}


class Handler(BaseHTTPRequestHandler):
    telegram = Telegram()

    def do_POST(self) -> None:
        arguments = self.read_arguments()
        status = 200
        if self.path == "/say":
            answer = self.telegram.say(arguments["text"])
        elif self.path == "/v1/chat/completions":
            answer = complete(arguments)
        elif self.path.startswith(f"/bot{TOKEN}/"):
            method = self.path.rpartition("/")[2].lower()
            answer = {"ok": True, "result": self.telegram.call(method, arguments)}
        else:
            status, answer = 401, {"ok": False, "error_code": 401, "description": "Unauthorized"}
        try:
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())
        except ConnectionError:
            pass  # A daemon that stopped in the middle of a long poll.

    def read_arguments(self) -> Json:
        """A JSON body, or the files of a form by name."""
        body, kind = self.read_body(), self.headers.get("Content-Type", "")
        if not kind.startswith("multipart/"):
            return dict(json.loads(body or "{}"))
        form = BytesParser().parsebytes(f"Content-Type: {kind}\r\n\r\n".encode() + body)
        return {
            name: base64.b64encode(content).decode()
            for part in form.walk()
            if (name := part.get_filename()) and isinstance(content := part.get_payload(decode=True), bytes)
        }

    def read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)

    def log_message(self, format: str, *args: object) -> None:
        pass


def listen(port: int) -> ThreadingHTTPServer:
    return ThreadingHTTPServer(("127.0.0.1", port), Handler)


def say(port: int, text: str) -> None:
    request = json.dumps({"text": text}).encode()
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/say", request) as response:
        answer = json.load(response)
    if answer["reply"] is None:
        sys.exit("the bot did not reply")
    for name, content in answer["files"].items():
        Path(Path(name).name).write_bytes(base64.b64decode(content))
    print(answer["reply"])


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["serve", port]:
            listen(int(port)).serve_forever()
        case ["say", port, text]:
            say(int(port), text)
        case _:
            sys.exit(__doc__)
