"""Serves all-MiniLM-L6-v2 as /v1/embeddings on loopback, and prints its base URL.

It ends when its standard input does. With --fetch it only downloads the model.
"""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"


class Embedder:
    def __init__(self, *, may_download: bool) -> None:
        weights, vocabulary = (
            hf_hub_download(MODEL, name, local_files_only=not may_download)
            for name in ("onnx/model.onnx", "tokenizer.json")
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(weights, options)
        tokenizer = Tokenizer.from_file(vocabulary)
        tokenizer.padding = None
        self.tokenizer = tokenizer.compile()

    def embed(self, text: str) -> list[float]:
        ids = np.array([self.tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return [float(x) for x in self.session.run(None, inputs)[0][0].mean(axis=0)]


def serve(embedder: Embedder) -> None:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            data = [{"index": index, "embedding": embedder.embed(text)} for index, text in enumerate(texts)]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"data": data}).encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    if sys.argv[1:] == ["--fetch"]:
        Embedder(may_download=True)
    else:
        serve(Embedder(may_download=False))
