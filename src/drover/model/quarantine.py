"""A node that is kept from new work, because jobs which run well elsewhere keep failing on it."""

from datetime import datetime

from msgspec import Struct

from drover.model.nodes import Taint

QUARANTINED = Taint("drover.dev/quarantined")


class Strike(Struct, frozen=True, kw_only=True, rename="camel"):
    """A job that failed first on the node, and on no other."""

    namespace: str
    job: str
    replica: str
    at: datetime
    exit_code: int | None = None
    recovered: bool = False  # It then ran well on other nodes.

    def __str__(self) -> str:
        how = "failed" if self.exit_code is None else f"exited with code {self.exit_code}"
        control = "the job then ran well elsewhere" if self.recovered else "its namespace's jobs succeed elsewhere"
        return f"{self.replica} of {self.namespace}/{self.job} {how}, and {control}."


class Quarantine(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    since: datetime
    evidence: tuple[Strike, ...]
    released: datetime | None = None

    @property
    def namespaces(self) -> set[str]:
        return {strike.namespace for strike in self.evidence}
