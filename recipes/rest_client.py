"""Ask TensorFlow Serving for a horse without a tail, then add one. It needs the standard library alone.

python recipes/rest_client.py http://localhost:8501/v1/models/opal
"""

import base64
import json
import sys
import urllib.request
from pathlib import Path

HORSE = {"category": "horse", "parts": "head,body,leg=4", "seed": 1}


def with_tail(horse: dict) -> dict:
    """The row for `add_parts`: a reply's layout goes back as it came."""
    return {**HORSE, "parts": "tail", **{name: horse[name] for name in ("names", "boxes", "masks_bytes")}}


def predict(url: str, signature: str, row: dict) -> dict:
    body = json.dumps({"signature_name": signature, "instances": [row]}).encode()
    with urllib.request.urlopen(f"{url}:predict", body, timeout=30) as response:
        (reply,) = json.load(response)["predictions"]
    if reply["error"]:
        sys.exit(reply["error"])
    return reply


if __name__ == "__main__":
    horse = predict(sys.argv[1], "serving_default", HORSE)
    horse = predict(sys.argv[1], "add_parts", with_tail(horse))
    Path("horse.png").write_bytes(base64.b64decode(horse["png_bytes"]["b64"]))
    print("horse.png:", *filter(None, horse["names"]))
