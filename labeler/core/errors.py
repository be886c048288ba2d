"""The exceptions meant for users."""


class LabelerError(Exception):
    """A problem that the user can fix. The message names the item, the problem and the remedy."""


class StudioError(LabelerError):
    """Label Studio could not be reached, or refused a call."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class EndpointError(LabelerError):
    """A chat endpoint failed. If `is_lasting`, it would fail for other posts too."""

    def __init__(self, message: str, is_lasting: bool) -> None:
        super().__init__(message)
        self.is_lasting = is_lasting
