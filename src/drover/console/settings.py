"""How one console is set up."""

from dataclasses import dataclass, field

from drover.kube.config import Config

MIB = 1 << 20


@dataclass(frozen=True, kw_only=True)
class Provider:
    """An OpenID Connect provider whose ID tokens the API server accepts."""

    issuer: str
    client_id: str
    client_secret: str = field(default="", repr=False)
    scopes: str = "openid email profile"


@dataclass(frozen=True, kw_only=True)
class Settings:
    config: Config = field(repr=False)  # Its user is lent only to whoever opens the one-time link.
    shared: bool = False  # Each user signs in with a token or through the provider, and there is no link.
    url: str = ""  # The origin that browsers use, where a proxy stands between.
    tensorboard_url: str = ""
    provider: Provider | None = None
    session_seconds: float = 8 * 3600
    idle_seconds: float = 0  # With no tab open for this long, the console ends.
    upload_bytes: int = 100 * MIB
    images: tuple[str, ...] = ()  # That the wizard offers.
