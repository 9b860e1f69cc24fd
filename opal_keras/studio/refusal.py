"""What the page is told when a request fails: a plain sentence to show, and details to unfold."""

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response

from opal_keras.errors import OpalError


class Refusal(OpalError):
    """Bad input, in words for someone who writes no code. The error that caused it gives the details."""


def report(_: Request, error: Exception) -> Response:
    """The reply for an `OpalError` or for a request that does not fit its schema."""
    if isinstance(error, RequestValidationError):
        details = " ".join(f"{str(entry['loc'][-1]).capitalize()}: {entry['msg']}." for entry in error.errors()[:3])
        message = "The studio did not understand the page. Reload it."
    elif isinstance(error, Refusal):
        message, details = str(error), str(error.__cause__ or "")
    else:
        message, details = "", str(error)
    reply = {"error": message, "details": details}
    return JSONResponse({key: text.encode(errors="replace").decode() for key, text in reply.items()}, 400)
