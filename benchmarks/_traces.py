"""Where the published traces are. They are not in the repository: docs/performance.md says where to get them."""

import os
from pathlib import Path

TRACES = Path(os.environ.get("DROVER_TRACES", Path(__file__).resolve().parents[2] / "shared/traces"))
