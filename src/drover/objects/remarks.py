"""The reason that an administrator gives for a cordon or a drain."""

from drover.errors import InvalidInput

LONGEST_REASON = 200


def check_reason(written: str) -> str:
    """Returns it as one line."""
    if len(reason := " ".join(written.split())) > LONGEST_REASON:
        raise InvalidInput(f"The reason has {len(reason)} characters, and may have at most {LONGEST_REASON}.")
    return reason
