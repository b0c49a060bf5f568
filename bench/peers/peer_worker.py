"""A process that holds every library's forms of one case, and times them when compare.py asks.

Requests and replies are lines of JSON. The arguments are the bridge library and the CPU to time on.
"""

import ctypes
import json
import math
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import peer_litert
import peer_onnxruntime
from peer_case import Case, Layer, Tensor

TURN = 4e-3  # seconds
PYTHON_PEERS = {"ONNX Runtime": peer_onnxruntime, "LiteRT": peer_litert}


class BridgeError(Exception):
    pass


def best_call(run: Callable[[], object]) -> float:
    """One turn. Its first call finds the caches cold, which only a long call does not notice."""
    best, calls, start = math.inf, 0, time.perf_counter()
    while (before := time.perf_counter()) - start < (20e-3 if calls < 2 else TURN):
        run()
        best, calls = min(best, time.perf_counter() - before), calls + 1
    return best


@dataclass
class Entry:
    library: str
    form: str
    right: bool
    take_turn: Callable[[], float]
    best: float = math.inf


class Worker:
    def __init__(self, bridge: str, cpu: int) -> None:
        self.bridge = ctypes.CDLL(bridge).nnkern_bridge
        self.bridge.restype = ctypes.c_char_p
        self.cpu = cpu
        self.entries: list[Entry] = []
        self.layers: list[Layer] = []
        # A model of one element shows the cost of the call, which is not held against the library.
        one = Tensor(np.zeros((1, 1), np.float32))
        case = Case(Layer("empty", "tanh"), [one], one, np.zeros(1, int), np.zeros(1))
        self.empty = {name: next(peer.forms(case)).run for name, peer in PYTHON_PEERS.items()}
        self.overheads = dict.fromkeys(PYTHON_PEERS, math.inf)

    def call(self, *request: Any) -> Any:
        reply = json.loads(self.bridge(json.dumps(request).encode()))
        if "error" in reply:
            raise BridgeError(reply)
        return reply["value"]

    @staticmethod
    def cpuid_answers() -> int:
        return getattr(ctypes.CDLL(None), "nnkern_cpuid_answers", lambda: -1)()

    def start(self, path: str) -> dict[str, Any]:
        found = self.call("list", path)
        self.layers = [Layer(**fields) for fields in found["layers"]]
        versions = {"oneDNN": found["onednn"]} | {name: peer.VERSION for name, peer in PYTHON_PEERS.items()}
        return found | {"versions": versions, "masked": self.cpuid_answers() > 0}

    def open(self, layer: int, type_name: str, libraries: list[str]) -> None:
        self.entries = []
        found = self.call("open", layer, type_name)
        indices, exact = np.array(found["samples"]).T
        inputs, output = [Tensor.borrow(t) for t in found["inputs"]], Tensor.borrow(found["output"])
        case = Case(self.layers[layer], inputs, output, indices.astype(int), exact, found["lrn_alpha"])
        for index, name in enumerate(found["forms"]):
            if (library := "oneDNN" if index else "nnkern") in libraries:
                self.call("run", index)
                self.entries.append(
                    Entry(library, name, case.is_right(output), partial(self.call, "time", index, TURN))
                )
        for library in PYTHON_PEERS.keys() & libraries:
            for form in PYTHON_PEERS[library].forms(case):
                self.entries.append(Entry(library, form.name, form.right, partial(best_call, form.run)))

    def turn(self) -> list[dict[str, Any]]:
        """Times each form that is within reach of its library's best, and gives the best times so far."""
        allowed, answers = os.sched_getaffinity(0), self.cpuid_answers()
        os.sched_setaffinity(0, {self.cpu})
        for entry in self.entries:
            rivals = (e.best for e in self.entries if (e.library, e.right) == (entry.library, entry.right))
            if entry.best == math.inf or entry.best < 2 * min(rivals):
                entry.best = min(entry.best, entry.take_turn())
        for library, run in self.empty.items():
            self.overheads[library] = min(self.overheads[library], best_call(run))
        os.sched_setaffinity(0, allowed)
        if self.cpuid_answers() != answers:
            raise BridgeError(
                {"error": "a library ran CPUID while it was timed, and so was slowed", "status": 1}
            )
        return [
            {
                "library": e.library,
                "form": e.form,
                "right": e.right,
                "us": 1e6 * max(e.best - self.overheads.get(e.library, 0), e.best / 10),
            }
            for e in self.entries
        ]


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints goes into the log
    worker = Worker(sys.argv[1], int(sys.argv[2]))
    for line in sys.stdin:
        verb, *arguments = json.loads(line)
        try:
            reply = {"value": getattr(worker, verb)(*arguments)}
        except BridgeError as error:
            reply = error.args[0]
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
