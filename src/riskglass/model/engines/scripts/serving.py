"""The engine's side of `riskglass.model.engines.session`.

The scripts in this folder run in the scratch folder, and may run on Python 3.9 without riskglass.
"""

import json
import os
import sys
from typing import Any


def serve(engine: Any) -> None:
    """Answer each request by calling the engine's method of that name."""
    # Engines print freely, so replies get a channel of their own and printing goes to the log.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    if sys.platform != "win32":
        # If a child kept it open, riskglass could not tell that this process had died.
        os.register_at_fork(after_in_child=replies.close)
    for line in sys.stdin:
        verb, arguments = json.loads(line)
        try:
            reply = {"result": getattr(engine, verb)(**arguments)}
        except Exception as error:  # noqa: BLE001 - riskglass shows whatever an engine raises
            reply = {"error": " ".join(str(error).split())[:300] or type(error).__name__}
        print(json.dumps(reply), file=replies, flush=True)
