"""A bot that joins a room, prints its roster as it changes, and counts words on request.

    python3 bot.py demo://lobby [FLAGS]     a URI or a ticket, then any flags of `presence-node serve`

It needs Python 3.10 or later, and presence-node on the PATH. Ask it from JavaScript:

    const channel = await room.scope.channel("words");
    await channel.request({ text: "one two" }, { to: { agentId } }); // the reply's payload is { words: 2 }
"""

import base64
import io
import json
import subprocess
import sys
from collections import deque
from typing import IO, Any

Json = dict[str, Any]


class NodeError(Exception):
    """The node refused a call, or has gone."""


class Node:
    """Speaks JSON-RPC to a node, one call at a time. The pipes carry bytes, so the locale plays no part."""

    def __init__(self, requests: IO[bytes], messages: IO[bytes]) -> None:
        self._requests = requests
        self._messages = messages
        self._notifications: deque[Json] = deque()

    def call(self, method: str, **params: object) -> Any:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        self._requests.write(json.dumps(request).encode() + b"\n")
        self._requests.flush()
        while "method" in (message := self._read()):
            self._notifications.append(message)
        if "error" in message:
            raise NodeError(message["error"]["message"])
        return message["result"]

    def notification(self) -> tuple[str, Json]:
        """Waits for the next notification, and returns its method and parameters."""
        message = self._notifications.popleft() if self._notifications else self._read()
        return message["method"], message["params"]

    def _read(self) -> Any:
        line = self._messages.readline()
        if not line:
            raise NodeError("the node has stopped")
        return json.loads(line)


def show(roster: Json) -> None:
    # A name is the peer's own words. repr escapes the line breaks and terminal controls in it.
    names = sorted(repr(peer.get("custom", {}).get("name", peer["agentId"])) for peer in roster["agents"])
    print(f"{roster['online']} online: {', '.join(names)}")


def answer(payload: bytes) -> Json:
    """Returns the parameters of channel.respond for a request, which may hold anything."""
    try:
        return {"payload": {"words": len(json.loads(payload)["text"].split())}}
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return {"error": {"message": 'send {"text": "some words"}', "code": "bad-request"}}


def serve(node: Node, where: str) -> None:
    node.notification()  # ready
    room = node.call("dataset.open", dataset=where)
    dataset = room["dataset"]
    # As bytes, a payload that Python cannot parse spoils only its own request.
    node.call("channel.open", dataset=dataset, tag="words", binary=True)
    node.call("presence.join", dataset=dataset, custom={"name": "Word counter"})
    print(f"Ticket: {room['ticket']}")
    while True:
        method, params = node.notification()
        if method == "presence.changed":
            show(node.call("presence.peers", dataset=dataset))
        elif method == "channel.requested":
            payload = base64.b64decode(params.get("payloadBase64", ""))
            node.call("channel.respond", requestId=params["requestId"], **answer(payload))


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit("usage: bot.py URI_OR_TICKET [FLAGS]")
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a name's letters, as on Windows
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    command = ["presence-node", "serve", "--stdio", *sys.argv[2:]]
    try:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    except OSError as error:
        sys.exit(f"bot.py: cannot run presence-node, which must be on the PATH: {error}")
    assert process.stdin and process.stdout
    try:
        serve(Node(process.stdin, process.stdout), sys.argv[1])
    except KeyboardInterrupt:
        pass
    except (NodeError, OSError) as error:
        sys.exit(f"bot.py: {error}")
    finally:
        process.communicate()  # ends the node's input, at which it says bye and exits


if __name__ == "__main__":
    main()
