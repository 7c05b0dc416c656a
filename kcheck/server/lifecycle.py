"""What the protocol allows before `initialize` and after `shutdown`. pygls enforces neither."""

from typing import Any

from lsprotocol import types
from pygls.protocol import LanguageServerProtocol


class LifecycleProtocol(LanguageServerProtocol):
    def handle_message(self, message: Any) -> None:
        method = getattr(message, "method", None)
        error = self._refusal(method) if method and method != types.EXIT else None
        if error is None:
            super().handle_message(message)
        elif hasattr(message, "id"):  # A notification is dropped.
            self._send_response(message.id, error=error)

    def _refusal(self, method: str) -> types.ResponseError | None:
        codes, is_initialized = types.ErrorCodes, self._workspace is not None
        if self._shutdown:
            return types.ResponseError(codes.InvalidRequest, "the server has been shut down")
        if is_initialized and method == types.INITIALIZE:
            return types.ResponseError(codes.InvalidRequest, "the server is initialized already")
        if not is_initialized and method != types.INITIALIZE:
            return types.ResponseError(codes.ServerNotInitialized, "`initialize` must come first")
        return None
