"""Makes text safe to show: without the passwords in its addresses, and without codes that a terminal would obey."""

import re

_HIDDEN = "***"
# A `Path` turns the two slashes after a scheme into one.
_SCHEME = r"(?<=\w\w)(?P<kept>://?)"
_USER = r"[^\s:/\[]*"
_NOT_A_PORT = r"(?![0-9]{1,5}\b|PORT\b|\$\{)"
_SECRETS = tuple(
    re.compile(pattern)
    for pattern in (
        rf"{_SCHEME}{_USER}:{_NOT_A_PORT}.{{0,300}}(?=@)",  # a login, whatever signs or spaces its password has
        rf"{_SCHEME}{_USER}:\S{{0,300}}(?=@)",  # one whose password begins as a port would
        rf"{_SCHEME}{_USER}:{_NOT_A_PORT}[^\s'\"]+",  # one that was cut off before its @
        r"(?P<kept>://)[^\s/@]{1,300}(?=@)",  # a token in place of a login
        r"(?<=\w)(?P<kept>:)[^\s/\\:][^\s/\\]{0,300}(?=@[\w\[])",  # a login without a scheme
        r"(?i)(?P<kept>(?:[?&;](?:token|auth|key|secret)|[?&;/_](?:pass|pw))\w{0,20}=)[^\s&'\"]+",
    )
)
# Control characters except the tab and the line break, and those that reverse the direction of what follows.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def without_secrets(text: str) -> str:
    """Return the text with stars in place of each URL's login, and of any password or token in a URL's query."""
    for secret in _SECRETS:
        text = secret.sub(rf"\g<kept>{_HIDDEN}", text)
    return text


def printable(text: str) -> str:
    r"""Return the text with each control character spelled out, as in `\x1b`."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)
