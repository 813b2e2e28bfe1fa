"""Stands in for the application that signs the user in. It has the key; the agent gets a token.

python app.py       starts the agent on a request from alice
python app.py ID    has the agent carry on with a held action
"""

import os
import subprocess
import sys
from pathlib import Path

from holdgate import HoldgateError, SessionSigner

REQUEST = "Answer ticket T-1."


def main() -> int:
    token = SessionSigner().sign(user="alice", tenant="acme", request=REQUEST)
    agent = [sys.executable, str(Path(__file__).with_name("agent.py")), *sys.argv[1:]]
    return subprocess.call(agent, env={**os.environ, "SESSION": token, "REQUEST": REQUEST})


if __name__ == "__main__":
    try:
        sys.exit(main())
    except HoldgateError as error:
        sys.exit(f"{error}\nIs `holdgate up` running, and was it started from this directory?")
