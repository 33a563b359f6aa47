"""The vendors whose cards the agent serves."""

from drover.agent.ascend import Ascend
from drover.agent.nvidia import Nvidia
from drover.agent.settings import Settings
from drover.agent.vendor import Vendor


def vendors(settings: Settings) -> list[Vendor]:
    return [
        Nvidia(settings),
        Ascend(settings.host, settings.node),
    ]
